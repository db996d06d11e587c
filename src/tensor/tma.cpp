#include "tensor/tma.hpp"

#include <algorithm>
#include <bit>

#include "tegula/atoms/tma.hpp"

namespace tegula::tensor {
namespace {

using ir::concat;
using ir::Opcode;
using ir::Role;
using ir::Scalar;
using ir::Value;
using ir::Values;

using Dimensions = layout::Vector<atoms::TmaDimension>;

[[noreturn]] void fail(std::string message) {
  throw ir::Error(ir::ErrorKind::Compile, std::move(message));
}

int swizzle_bits_of(const SwizzledLayout& shared, ir::Type element) {
  const Swizzle& swizzle = shared.swizzle;
  const int in_bytes = swizzle.base + std::countr_zero(static_cast<unsigned>(element.bytes()));
  const bool known =
      swizzle.bits <= 3 && swizzle.shift == 3 && (swizzle.base == 4 || in_bytes == 4);
  if (!swizzle.is_identity() && !known) {
    fail(concat("TMA has no swizzle ", to_string(swizzle),
                ": it has S<1,4,3>, S<2,4,3> and S<3,4,3>"));
  }
  return swizzle.bits;
}

Value* encode(Context& cx, const View& global, const Dimensions& dimensions,
              ir::TensorMapShape shape) {
  ir::Builder& builder = cx.builder();
  const auto leaves = global.domain().leaves();
  const Index bytes = global.element.bytes();
  auto wide = [&](Integer x) { return builder.promote(cx.materialize(x), Scalar::I64); };
  auto require = [&](Value* holds, const std::string& rule, Integer x) {
    const std::string text = concat(rule, ", and in the ", to_string(global), " it is ");
    if (holds->is(0) && x.is_known()) builder.fail(concat(text, x.value()));
    builder.check(holds, {ir::escape_format(text) + "{}", ir::ErrorKind::Argument}, {wide(x)});
  };
  Values extents, strides;
  for (const atoms::TmaDimension& dimension : dimensions) {
    const Mode& mode = leaves[dimension.leaf];
    extents.push_back(wide(mode.extent));
    // The stride of a dimension that takes no step is free, so it gets one that TMA accepts.
    Value* steps = builder.binary(Opcode::Lt, wide(1), extents.back());
    const bool innermost = extents.size() == 1;
    Value* stride = builder.select(steps, wide(mode.stride.value), wide(innermost ? 1 : 16));
    if (innermost) {
      require(builder.binary(Opcode::Eq, stride, wide(1)),
              "TMA needs a stride of 1 along the mode that is contiguous in shared memory",
              mode.stride.value);
    } else {
      // A later row's coordinate would saturate to that of one inside the tensor.
      Value* rows =
          builder.select(builder.binary(Opcode::Eq, stride, wide(0)), wide(1), extents.back());
      require(builder.binary(Opcode::Le, rows, wide(Index{1} << 31)),
              "TMA's coordinates have 32 bits and a sign, so an outer extent must be at most 2^31",
              mode.extent);
      strides.push_back(builder.binary(Opcode::Mul, stride, wide(bytes)));
    }
  }
  if (shape.stored_to) {
    const Integer row = mul(cx, leaves[dimensions[0].leaf].extent, bytes);
    require(builder.binary(Opcode::Eq, wide(mod(cx, row, 16)), wide(0)),
            "a TMA store writes whole 16-byte pieces, so a row's size in bytes must be a multiple "
            "of 16",
            row);
  }
  return builder.encode_tensor_map(
      std::move(shape), advance(cx, global.pointer, global.element, global.layout.offset), extents,
      strides);
}

/// Fails unless each box of the coordinates lies as the tensor map will move it.
Index count_boxes(Context& cx, const TmaAtom& atom, const Layout& coordinates) {
  const Integer box = size(cx, atom.box), all = size(cx, coordinates);
  if (!all.is_known() || all.value() % box.value() ||
      !(coalesce(cx, composition(cx, coordinates, box)) == coalesce(cx, atom.box))) {
    fail(concat("the coordinates ", to_string(coordinates),
                " do not begin with this TMA atom's box, ", to_string(atom.box),
                "\nhint: copy one tile of the results of `tma_partition`"));
  }
  return all.value() / box.value();
}

/// Appends the map and a box's coordinates to an instruction, and gives their text.
std::string add_box_operands(Context& cx, const TmaAtom& atom, const Tuple& where,
                             Values& operands) {
  const std::string text =
      concat("[$", operands.size(), ", ", operand_list("$", operands.size() + 1, atom.rank), "]");
  operands.push_back(atom.map);
  const Tuple padded = where.wrap().pad(atom.rank, 0);
  for (int i = 0; i < atom.rank; ++i) {
    operands.push_back(cx.builder().saturate(cx.materialize(integer(cx, padded.mode(i)))));
  }
  return text;
}

ir::Instruction bulk_instruction(atoms::CopyKind kind, std::string text, size_t operands) {
  const atoms::CopyInstruction row = atoms::instruction(kind);
  return {.name = row.name,
          .text = std::move(text),
          .roles = std::vector(operands, Role::Value),
          .effects = {true, true},
          .sm = row.sm,
          .ptx_version = row.ptx_version};
}

void copy_box(Context& cx, const TmaAtom& atom, const Tuple& where, Value* shared,
              const BulkOptions& options) {
  ir::Builder& builder = cx.builder();
  const auto kind = options.stores ? atoms::CopyKind::TmaStore : atoms::CopyKind::TmaLoad;
  Values operands{shared};
  if (!options.stores) operands.push_back(options.barrier);
  const size_t addresses = operands.size();
  const std::string box = add_box_operands(cx, atom, where, operands);
  std::string opcode =
      concat(options.reduction.empty() ? atoms::instruction(kind).ptx : "cp.reduce.async.bulk",
             ".tensor.", atom.rank, "d");
  std::string rest = options.stores ? box + ", [$0]" : concat("[$0], ", box, ", [$1]");
  if (options.stores) {
    opcode += concat(".global.shared::cta", options.reduction.empty() ? "" : ".", options.reduction,
                     ".tile.bulk_group");
  } else {
    opcode += ".shared::cluster.global.tile.mbarrier::complete_tx::bytes";
  }
  auto option = [&](Value* value, Scalar type, const char* modifier) {
    if (!value) return;
    opcode += modifier;
    rest += concat(", $", operands.size());
    operands.push_back(builder.promote(value, type));
  };
  option(options.multicast_mask, Scalar::U16, ".multicast::cluster");
  option(options.cache_policy, Scalar::U64, ".L2::cache_hint");
  ir::Instruction instruction =
      bulk_instruction(kind, concat(opcode, " ", rest, ";"), operands.size());
  std::fill_n(instruction.roles.begin(), addresses, Role::Address);
  builder.instruction(std::move(instruction), operands);
}

}  // namespace

TmaPlan plan_tma(Context& cx, const View& global, const SwizzledLayout& shared, const Tiler& tile,
                 Index multicast, bool stores) {
  if (global.space() != ir::Space::Generic) {
    require_space(cx, global, ir::Space::Global, "what a tensor map describes");
  }
  const bool plain = global.layout.swizzle.is_identity() && global.address_swizzle.is_identity();
  if (!plain || global.offset_at) fail(concat("TMA cannot address the ", to_string(global)));
  const Index bytes = global.element.bytes();
  const int swizzle_bits = swizzle_bits_of(shared, global.element);
  const Layout steps = zipped_divide(cx, atoms::by_leaf(cx, global.domain()), tile).mode(0);
  // Modes beyond the tiler's, such as stages, are no part of a tile.
  const Layout staged = shared.layout;
  const bool has_stages = staged.rank() > steps.rank() && size(cx, staged) != size(cx, steps);
  const Layout one_tile = has_stages ? staged.take(0, steps.rank()) : staged;
  if (!one_tile.is_static() || size(cx, one_tile) != size(cx, steps)) {
    fail(concat("the tile ", to_string(tile), " does not match the shared layout ",
                to_string(staged)));
  }

  const Index row_bytes = 16 << swizzle_bits;
  Dimensions dimensions =
      atoms::find_box(cx, composition(cx, steps, right_inverse(cx, one_tile)),
                      swizzle_bits ? row_bytes / bytes : atoms::longest_box_edge);
  const Layout whole_box = atoms::box_layout(cx, dimensions);
  atoms::add_other_leaves(dimensions, global.domain().leaves());
  if (dimensions.size() > atoms::most_tma_dimensions) {
    fail(concat("TMA takes ", atoms::most_tma_dimensions, " dimensions, and the ",
                to_string(global), " has ", dimensions.size()));
  }
  if (!atoms::share_box(dimensions, multicast)) {
    fail(concat("this tile cannot be shared out evenly among ", multicast, " blocks"));
  }
  std::vector<int> box;
  for (const atoms::TmaDimension& dimension : dimensions) box.push_back(int(dimension.box));
  const Index inner_bytes = whole_box.rank() ? box[0] * bytes : bytes;
  if (inner_bytes % row_bytes) {
    fail(concat("TMA moves rows of a multiple of ", row_bytes,
                " bytes here, but a row of the shared layout ", to_string(shared), " has ",
                inner_bytes));
  }

  TmaPlan plan{
      {nullptr, global.element.scalar, dimensions.size(), swizzle_bits, whole_box, multicast},
      atoms::tma_coordinates(cx, global.domain(), dimensions)};
  plan.atom.map =
      encode(cx, global, dimensions,
             {plan.atom.element, std::move(box), swizzle_bits ? int(row_bytes) : 0, stores});
  return plan;
}

Layout tma_order(Context& cx, const TmaAtom& atom, const Layout& shared) {
  return atoms::tma_order(cx, shared.mode(0), size(cx, atom.box));
}

Value* issuing_lane(ir::Builder& builder) {
  // A second election would wait for lanes that the first has sent elsewhere.
  for (const ir::Region* region = &builder.region(); region->owner;
       region = region->owner->parent) {
    const ir::Op& owner = *region->owner;
    if (owner.code != ir::Opcode::If || region != &owner.regions.front()) continue;
    const ir::Op* test = owner.operands[0]->defined_by(ir::Opcode::Instruction);
    if (test && test->get<ir::Instruction>().name == "elect") return builder.boolean(true);
  }
  return builder.instruction({.name = "TMA",
                              .text = "elect.sync _|$=0, 0xffffffff;",
                              .effects = {.convergent = true},
                              .sm = 90,
                              .ptx_version = 80},
                             {}, {Scalar::Bool})[0];
}

void tma_copy(Context& cx, const TmaAtom& atom, const Tuple& origin, const Layout& coordinates,
              const View& shared, const BulkOptions& options) {
  ir::Builder& builder = cx.builder();
  const HardwareView hardware = hardware_view(cx, shared, "TMA");
  const Index boxes = count_boxes(cx, atom, coordinates), box = size(cx, atom.box).value();
  if (shared.element.bytes() != ir::Type(atom.element).bytes() ||
      hardware.swizzle_bits != atom.swizzle_bits || size(cx, shared.domain()) != boxes * box ||
      !(coalesce(cx, composition(cx, shared.domain(), box)) == Layout(box, 1))) {
    fail(concat("this TMA atom cannot move the ", to_string(shared), ", swizzled in rows of ",
                16 << hardware.swizzle_bits, " bytes\nit moves ", boxes, " runs of ", box, " ",
                name(atom.element), " here, swizzled in rows of ", 16 << atom.swizzle_bits,
                " bytes"));
  }
  if (!options.stores &&
      (!options.barrier || options.barrier->type != ir::Type::pointer(ir::Space::Shared))) {
    fail("a TMA load needs `tma_bar_ptr=`, a pointer to an mbarrier in shared memory");
  }
  if (atom.multicast > 1 && !options.multicast_mask) {
    fail(concat("this atom moves 1/", atom.multicast,
                " of a tile in each block, so it needs `mcast_mask=`"));
  }
  ir::Op* branch = builder.open_if(issuing_lane(builder));
  builder.enter(branch, 0);
  for (Index i = 0; i < boxes; ++i) {
    Value* start =
        advance(cx, hardware.start, shared.element, offset(cx, shared.domain(), i * box));
    copy_box(cx, atom, add_coordinates(cx, origin, evaluate(cx, coordinates, i * box)),
             builder.claim(start, 128, "TMA"), options);
  }
  builder.leave();
  builder.enter(branch, 1);
  builder.leave();
}

void tma_prefetch(Context& cx, const TmaAtom& atom, const Tuple& origin,
                  const Layout& coordinates) {
  const Index boxes = count_boxes(cx, atom, coordinates), box = size(cx, atom.box).value();
  for (Index i = 0; i < boxes; ++i) {
    Values operands;
    const Tuple where = add_coordinates(cx, origin, evaluate(cx, coordinates, i * box));
    std::string text = concat("cp.async.bulk.prefetch.tensor.", atom.rank, "d.L2.global.tile ",
                              add_box_operands(cx, atom, where, operands), ";");
    cx.builder().instruction(
        bulk_instruction(atoms::CopyKind::TmaLoad, std::move(text), operands.size()), operands);
  }
}

}  // namespace tegula::tensor
