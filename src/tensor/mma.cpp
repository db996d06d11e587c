#include "tensor/mma.hpp"

#include <algorithm>

#include "tegula/atoms/descriptor.hpp"
#include "tensor/partition.hpp"

namespace tegula::tensor {
namespace {

using atoms::MmaKind;
using atoms::Operand;
using ir::concat;
using ir::Opcode;
using ir::Role;
using ir::Scalar;
using ir::Value;
using ir::Values;

[[noreturn]] void fail(std::string message) {
  throw ir::Error(ir::ErrorKind::Compile, std::move(message));
}

std::string_view accumulator_name(Scalar type) {
  return type == Scalar::F32   ? "f32"
         : type == Scalar::F16 ? "f16"
         : type == Scalar::I32 ? "s32"
                               : "";
}

std::string shape_name(const atoms::MmaAtom& atom) {
  return concat("m", atom.m, "n", atom.n, "k", atom.k);
}

std::string types(const MmaOperation& operation) {
  return concat(".", accumulator_name(operation.accumulator), ".", input_of(operation.a).ptx, ".",
                input_of(operation.b).ptx);
}

std::string role_of(Operand operand) {
  return concat("operand ", "ABC"[static_cast<int>(operand)]);
}

void require_element(const MmaOperation& operation, Operand operand, const View& view) {
  const Scalar wanted = operand == Operand::A   ? operation.a
                        : operand == Operand::B ? operation.b
                                                : operation.accumulator;
  // FMA converts what it is given, as an operator would.
  if (view.element == wanted || (operation.atom.kind == MmaKind::Fma && operand != Operand::C))
    return;
  fail(concat(role_of(operand), " must hold ", name(wanted), ", but it is the ", to_string(view)));
}

/// An operand's values, registers or descriptors, by atom.
struct Fragment {
  Values items;
  Index rows = 1;
  Index columns = 1;

  std::span<Value*> at(Index row, Index column) {
    const size_t count = items.size() / (rows * columns);
    return std::span(items).subspan((row + rows * column) * count, count);
  }
};

class Multiplier {
 public:
  Multiplier(Context& cx, const MmaOperation& operation)
      : cx_(cx), builder_(cx.builder()), operation_(operation), atom_(operation.atom) {}

  void run(const View& d, const Factor& a, const Factor& b, const View& c, Value* accumulate) {
    const bool in_flight = atom_.kind == MmaKind::Warpgroup;
    Fragment left = fragment(Operand::A, a), right = fragment(Operand::B, b);
    Fragment sums = fragment(Operand::C, c);
    const Fragment result = fragment(Operand::C, d, /*loaded=*/false);
    if (left.columns != right.columns || left.rows != sums.rows || right.rows != sums.columns ||
        result.rows != sums.rows || result.columns != sums.columns) {
      fail(concat("gemm cannot multiply these fragments\nin atoms, A is ", left.rows, " by ",
                  left.columns, ", B ", right.rows, " by ", right.columns, ", C ", sums.rows,
                  " by ", sums.columns, " and D ", result.rows, " by ", result.columns));
    }
    if (in_flight && sums.items != result.items) {
      builder_.scatter(addresses(cx_, d), builder_.gather(c.element, addresses(cx_, c)));
      sums = result;
    }
    for (Index k = 0; k < left.columns; ++k) {
      for (Index m = 0; m < sums.rows; ++m) {
        for (Index step = 0; step < sums.columns; ++step) {
          // Turning round at the end of each row lets the hardware reuse an operand.
          const Index n = m % 2 ? sums.columns - 1 - step : step;
          if (in_flight) {
            wgmma(sums.at(m, n), left.at(m, k), right.at(n, k)[0],
                  k ? builder_.boolean(true) : accumulate);
          } else if (atom_.kind == MmaKind::Warp) {
            mma_sync(builder_, operation_, sums.at(m, n), left.at(m, k), right.at(n, k));
          } else {
            Value*& sum = sums.at(m, n)[0];
            sum = multiply_add(builder_, left.at(m, k)[0], right.at(n, k)[0], sum);
          }
        }
      }
    }
    if (!in_flight) builder_.scatter(result.items, sums.items);
  }

 private:
  Fragment count_atoms(Operand operand, const Layout& layout, Index values) {
    const Layout padded = layout.pad(3, Layout::unit());
    if (padded.rank() > 3 || !layout.shape().is_static() || size(cx_, layout) == 0 ||
        size(cx_, padded.mode(0)) != values) {
      fail(concat(role_of(operand), " must have the static shape (", values,
                  ", rows, columns), but its layout is ", to_string(layout)));
    }
    return {{}, size(cx_, padded.mode(1)).value(), size(cx_, padded.mode(2)).value()};
  }

  Fragment descriptors(Operand operand, const Descriptors& tiles) {
    Fragment result = count_atoms(operand, tiles.layout, 1);
    for (Index i = 0; i < result.rows * result.columns; ++i) {
      Value* step = builder_.promote(cx_.materialize(offset(cx_, tiles.layout, i)), Scalar::U32);
      result.items.push_back(builder_.pack({builder_.binary(Opcode::Add, tiles.low, step),
                                            builder_.constant(Scalar::U32, tiles.high)}));
    }
    return result;
  }

  /// For wgmma, the addresses of registers; else values or, if not `loaded`, their addresses.
  Fragment fragment(Operand operand, const Factor& factor, bool loaded = true) {
    const View* view = std::get_if<View>(&factor);
    if (!atom_.in_registers(operand)) {
      return descriptors(operand, view ? describe(cx_, operation_, operand, *view)
                                       : std::get<Descriptors>(factor));
    }
    if (!view) fail(concat(role_of(operand), " must be in registers, not a descriptor"));
    require_element(operation_, operand, *view);
    const Index values = size(cx_, thread_values(cx_, atom_, operand).mode(1)).value();
    Fragment result = count_atoms(operand, view->domain(), values);
    if (atom_.kind == MmaKind::Warpgroup) {
      require_space(cx_, *view, ir::Space::Register, role_of(operand) + " of wgmma");
      result.items = run_addresses(cx_, *view, 4 / view->element.bytes(), "wgmma");
    } else {
      result.items = addresses(cx_, *view);
      if (loaded) result.items = builder_.gather(view->element, result.items);
    }
    return result;
  }

  void wgmma(std::span<Value*> sums, std::span<Value*> a, Value* b, Value* accumulate) {
    Values operands(sums.begin(), sums.end());
    std::vector roles(sums.size(), Role::AsyncUpdate);
    operands.insert(operands.end(), a.begin(), a.end());
    roles.resize(operands.size(), atom_.a_in_registers ? Role::AsyncRead : Role::Value);
    const size_t next = operands.size();
    ir::Instruction instruction = wgmma_instruction(
        operation_, operand_list("$", 0, sums.size()),
        atom_.a_in_registers ? operand_list("$", sums.size(), a.size()) : concat("$", sums.size()),
        concat("$", next), concat("$", next + 1));
    operands.insert(operands.end(), {b, accumulate});
    roles.resize(operands.size(), Role::Value);
    instruction.roles = std::move(roles);
    builder_.instruction(std::move(instruction), operands);
  }

  Context& cx_;
  ir::Builder& builder_;
  const MmaOperation& operation_;
  const atoms::MmaAtom& atom_;
};

}  // namespace

const atoms::MmaInput& input_of(Scalar type) {
  constexpr std::array kTypes{Scalar::F16,  Scalar::BF16, Scalar::F32, Scalar::E4M3,
                              Scalar::E5M2, Scalar::I8,   Scalar::U8};
  static_assert(kTypes.size() == std::size(atoms::mma_inputs));
  const auto* found = std::find(kTypes.begin(), kTypes.end(), type);
  if (found == kTypes.end()) fail(concat("the tensor cores do not multiply ", name(type)));
  return atoms::mma_inputs[found - kTypes.begin()];
}

std::optional<atoms::MatrixDescriptor> find_descriptor(Context& cx, const Layout& tile,
                                                       int swizzle_bits, bool k_major, Index bits) {
  atoms::MatrixDescriptor descriptor{swizzle_bits};
  if (!atoms::find_descriptor(cx, tile, k_major, bits, descriptor)) return std::nullopt;
  return descriptor;
}

Value* descriptor_address(ir::Builder& builder, Value* start) {
  auto word = [&](uint32_t bits) { return builder.constant(Scalar::U32, bits); };
  // The bits above the 18th say which block of the cluster this is.
  Value* address = builder.binary(Opcode::And, builder.bitcast(start, Scalar::U32), word(0x3FFFF));
  return builder.binary(Opcode::Shr, address, word(4));
}

Value* multiply_add(ir::Builder& builder, Value* a, Value* b, Value* sum) {
  a = builder.promote(a, sum->type);
  b = builder.promote(b, sum->type);
  return sum->type.is_float() ? builder.fma(a, b, sum)
                              : builder.binary(Opcode::Add, builder.binary(Opcode::Mul, a, b), sum);
}

void mma_sync(ir::Builder& builder, const MmaOperation& operation, std::span<Value*> sums,
              std::span<Value*> a, std::span<Value*> b) {
  Values operands;
  std::string lists;
  for (const std::span<Value*> values : {a, b, sums}) {
    const Values words = to_words(builder, values);
    lists += ", " + operand_list("$", operands.size(), words.size());
    for (Value* word : words) {
      operands.push_back(values.data() == sums.data() ? word : builder.bitcast(word, Scalar::U32));
    }
  }
  const std::vector<ir::Type> results(sums.size() * sums[0]->type.bytes() / 4,
                                      operands.back()->type);
  const atoms::MmaInput& input = input_of(operation.a);
  const bool half_sums_of_fp8 = input.bits == 8 && operation.accumulator == Scalar::F16;
  const Values words = builder.instruction(
      {.name = "mma.sync",
       .text = concat("mma.sync.aligned.", shape_name(operation.atom), ".row.col", types(operation),
                      ".", accumulator_name(operation.accumulator), " ",
                      operand_list("$=", 0, results.size()), lists, ";"),
       .roles = std::vector(operands.size(), Role::Value),
       .effects = {.convergent = true},
       .sm = input.warp_sm,
       .ptx_version = half_sums_of_fp8 ? 87 : input.warp_ptx_version},
      operands, results);
  const Values values = from_words(builder, words, sums[0]->type);
  std::copy(values.begin(), values.end(), sums.begin());
}

ir::Instruction wgmma_instruction(const MmaOperation& operation, std::string_view sums,
                                  std::string_view a, std::string_view b,
                                  std::string_view accumulate) {
  std::string text = concat("wgmma.mma_async.sync.aligned.", shape_name(operation.atom),
                            types(operation), " ", sums, ", ", a, ", ", b, ", ", accumulate);
  if (operation.accumulator != Scalar::I32) text += ", 1, 1";
  if (input_of(operation.a).transposes) {
    if (!operation.atom.a_in_registers) text += operation.a_is_k_major ? ", 0" : ", 1";
    text += operation.b_is_k_major ? ", 0" : ", 1";
  }
  const bool mixes_signs = operation.accumulator == Scalar::I32 && operation.a != operation.b;
  return {.name = "wgmma",
          .text = text + ";",
          .sm = 90,
          .hopper_only = true,
          .ptx_version = mixes_signs ? 84 : 80};
}

void validate(const MmaOperation& operation) {
  const atoms::MmaAtom& atom = operation.atom;
  if (atom.kind == MmaKind::Fma) return;
  const atoms::MmaInput& input = input_of(operation.a);
  const std::string what = concat(
      "there is no ", atom.kind == MmaKind::Warp ? "mma.sync " : "wgmma ", shape_name(atom), " of ",
      name(operation.a), " and ", name(operation.b), " into ", name(operation.accumulator));
  const std::string_view sum = accumulator_name(operation.accumulator);
  const bool sums =
      sum == input.accumulators[0] || (input.accumulators[1] && sum == input.accumulators[1]);
  if (input.family != input_of(operation.b).family || !sums || !has_shape(atom, input)) fail(what);
  if (!input.transposes && !(operation.a_is_k_major && operation.b_is_k_major)) {
    fail(what + " unless both operands are K-major");
  }
  if (atom.a_in_registers && !operation.a_is_k_major)
    fail(what + " with an M-major A in registers");
}

Descriptors describe(Context& cx, const MmaOperation& operation, Operand operand,
                     const View& tiles) {
  ir::Builder& builder = cx.builder();
  require_element(operation, operand, tiles);
  const HardwareView hardware = hardware_view(cx, tiles, "wgmma");
  const Layout tile = tiles.domain().mode(0);
  const Index rows = operation.atom.extent(row_axis(operand)), bits = tiles.element.bits();
  if (!tile.is_static() || tile.rank() != 2 || size(cx, tile.mode(0)) != rows ||
      size(cx, tile.mode(1)) != operation.atom.k) {
    fail(concat("mode 0 of ", role_of(operand), " must be a static tile of ", rows, " by ",
                operation.atom.k, ", but it is the ", to_string(tiles),
                "\nhint: partition it first"));
  }
  const bool k_major = operand == Operand::A ? operation.a_is_k_major : operation.b_is_k_major;
  const auto descriptor = find_descriptor(cx, tile, hardware.swizzle_bits, k_major, bits);
  if (!descriptor) {
    fail(concat("wgmma cannot read the tile ", to_string(tile), " of ", role_of(operand), " as ",
                k_major ? "K" : "MN", "-major with rows of ", 16 << hardware.swizzle_bits,
                " bytes\nhint: build the layout from `warpgroup.make_smem_layout_atom`"));
  }
  const Layout steps =
      Layout::like(tiles.domain().replace(0, Layout::unit()), [&](const Mode& mode) {
        const Integer step = mul(cx, mode.stride.value, takes_steps(cx, mode.extent));
        require_divides(cx, layout::Error::Indivisible, 128 / bits, step);
        return Mode{mode.extent, div(cx, step, 128 / bits)};
      });
  Value* start = descriptor_address(builder, builder.claim(hardware.start, 16, "wgmma"));
  return {builder.binary(Opcode::Add, start, builder.constant(Scalar::U32, descriptor->low())),
          descriptor->high(), steps};
}

void gemm(Context& cx, const MmaOperation& operation, const View& d, const Factor& a,
          const Factor& b, const View& c, Value* accumulate) {
  Multiplier(cx, operation).run(d, a, b, c, accumulate);
}

}  // namespace tegula::tensor
