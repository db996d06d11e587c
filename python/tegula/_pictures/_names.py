"""Every name that an expression may use. Nothing else can be reached from one."""

from typing import Any

from .. import cute
from ..cute import nvgpu
from ..cute.nvgpu import cpasync, warp, warpgroup
from . import _atoms
from ._values import Pointer, behind

_ALGEBRA = """
    blocked_product coalesce complement composition cosize crd2idx depth dice E filter filter_zeros
    flat_divide flat_product flatten get get_nonswizzle_portion get_swizzle_portion group_modes
    idx2crd left_inverse logical_divide logical_product make_composed_layout make_identity_layout
    make_layout_like make_layout_tv make_ordered_layout make_swizzle max_common_layout
    max_common_vector product_each raked_product rank recast_layout right_inverse select shape
    shape_div size slice_ tile_to_shape tiled_divide tiled_product zipped_divide zipped_product
    ceil_div make_mma_atom make_tiled_mma make_cotiled_copy make_tiled_copy_tv make_tiled_copy_A
    make_tiled_copy_B make_tiled_copy_C make_tiled_copy_C_atom make_tiled_copy_S make_tiled_copy_D
""".split()

# Each type of the dialect, with its name in C++.
_TYPES = {
    "Float16": "half_t",
    "BFloat16": "bfloat16_t",
    "TFloat32": "tfloat32_t",
    "Float32": "float",
    "Float64": "double",
    "Float8E4M3FN": "float_e4m3_t",
    "Float8E5M2": "float_e5m2_t",
    **{f"{sign}{n}": f"{sign.lower()}{n}_t" for sign in ("Int", "Uint") for n in (8, 16, 32, 64)},
}

_ORDERS = {"LayoutLeft": object(), "LayoutRight": object()}


def _tuple(*modes: Any) -> tuple[Any, ...]:
    return modes


def _make_layout(shape: Any, *rest: Any, **keywords: Any) -> cute.Layout:
    """With C++'s forms too: layouts as the modes, and `LayoutRight`."""
    if isinstance(shape, cute.Layout):
        return cute.make_layout((shape, *rest), **keywords)
    if len(rest) == 1 and rest[0] in _ORDERS.values():
        places = range(len(cute.flatten_to_tuple(shape)))
        order = places if rest[0] is _ORDERS["LayoutLeft"] else reversed(places)
        return cute.make_ordered_layout(shape, cute.unflatten(order, shape))
    return cute.make_layout(shape, *rest, **keywords)


def _make_tiled_copy(atom: Any, layout_tv: Any, tiler_mn: Any) -> cute.TiledCopy:
    """In C++ the arguments are the layouts of the threads and of the values."""
    make = cute.make_tiled_copy_tv if isinstance(tiler_mn, cute.Layout) else cute.make_tiled_copy
    return make(atom, layout_tv, tiler_mn)


def _shared_layout(kind: Any, element_type: Any) -> Any:
    layout = warpgroup.make_smem_layout_atom(kind, element_type)
    return behind(Pointer(element_type.width, swizzle=layout.inner), layout.outer)


FUNCTIONS: dict[str, Any] = {
    **{name: getattr(cute, name) for name in _ALGEBRA},
    "append": lambda input, elem: cute.append(input, elem),
    "prepend": lambda input, elem: cute.prepend(input, elem),
    "slice": lambda coord, layout: cute.slice_(layout, coord),
    "make_layout": _make_layout,
    "make_copy_atom": _atoms.copy_atom,
    "make_tiled_copy": _make_tiled_copy,
    "make_smem_layout_atom": _shared_layout,
    **dict.fromkeys(["make_shape", "make_stride", "make_coord", "make_tile"], _tuple),
}

_CPP_TEMPLATES = {
    **dict.fromkeys(["Shape", "Stride", "Step", "Coord", "Tile"], _tuple),
    **dict.fromkeys(["S", "Sw", "Swizzle"], cute.make_swizzle),
    **dict.fromkeys(["Int", "C"], lambda value: value),
    "Layout": _make_layout,
    "MMA_Atom": cute.make_mma_atom,
    "TiledMMA": cute.make_tiled_mma,
    "Copy_Atom": _atoms.copy_atom,
}

DSL_ATOMS = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module, names in [
        ("", nvgpu, "MmaUniversalOp CopyUniversalOp"),
        ("", cpasync, "CopyG2SOp"),
        ("warp.", warp, "LdMatrix8x8x16bOp LdMatrix8x16x8bOp StMatrix8x8x16bOp"),
        ("warp.", warp, "MmaF16BF16Op MmaTF32Op MmaFP8Op MmaI8Op"),
        ("warpgroup.", warpgroup, "MmaF16BF16Op MmaTF32Op MmaF8Op MmaI8Op"),
    ]
    for name in names.split()
}

CPP_ATOMS: dict[str, Any] = {
    **_atoms.MATRIX_COPIES,
    **_atoms.SIZED_COPIES,
    "UniversalFMA": lambda dtype, *others: nvgpu.MmaUniversalOp(dtype),
    **_atoms.shared_layouts(_shared_layout),
}

_ENUMS = {
    "Major": nvgpu.OperandMajorMode,
    "OperandMajorMode": nvgpu.OperandMajorMode,
    "OperandSource": warpgroup.OperandSource,
    "SmemLayoutAtomKind": warpgroup.SmemLayoutAtomKind,
    "LoadCacheMode": nvgpu.LoadCacheMode,
}

NAMES: dict[str, Any] = {
    **FUNCTIONS,
    **_CPP_TEMPLATES,
    **DSL_ATOMS,
    **CPP_ATOMS,
    **_ORDERS,
    **{spelling: getattr(cute, name) for name, cpp in _TYPES.items() for spelling in (name, cpp)},
    **{f"{name}.{member.name}": member for name, enum in _ENUMS.items() for member in enum},
    **{kind.name: kind for kind in warpgroup.SmemLayoutAtomKind},
    **dict.fromkeys(["_", "None", "X", "Underscore"]),
    "uint128_t": _atoms.Bits(128),
    "True": True,
    "False": False,
}

NAMESPACES = {"cute", "cutlass", "nvgpu", "cpasync", "warp", "warpgroup", "GMMA", "SM90", *_ENUMS}

ATTRIBUTES = """
    shape stride inner offset outer get_hier_coord get_flat_coord get_slice shape_mnk thr_id
    tv_layout_A tv_layout_B tv_layout_C tv_layout_A_tiled tv_layout_B_tiled tv_layout_C_tiled
    thr_layout_vmnk layout_src_tv layout_dst_tv layout_tv_tiled layout_src_tv_tiled
    layout_dst_tv_tiled tiler_mn
""".split()


def listing() -> dict[str, list[str]]:
    """The names worth looking up, under headings."""
    instructions = sorted(_atoms.mma_names())
    return {
        "Functions": sorted(FUNCTIONS, key=str.lower),
        "Attributes": sorted(ATTRIBUTES),
        "Operations of the DSL": list(DSL_ATOMS),
        "mma.sync": [name for name in instructions if not name.startswith("SM90")],
        "wgmma, for N = 8, 16, ... 256": [
            name.replace("64x8x", "64xNx") for name in instructions if name.startswith("SM90")
        ],
        "Other atoms of C++": list(CPP_ATOMS),
    }
