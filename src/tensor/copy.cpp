#include "tensor/copy.hpp"

#include <algorithm>
#include <unordered_set>

#include "tensor/partition.hpp"

namespace tegula::tensor {
namespace {

using atoms::CopyKind;
using ir::concat;
using ir::Opcode;
using ir::Role;
using ir::Scalar;
using ir::Space;
using ir::Value;
using ir::Values;

/// How many elements a plain copy holds in registers at once.
constexpr size_t kBatch = 128;

Values part(const Values& values, size_t first, size_t count) {
  if (values.empty()) return {};
  return {values.begin() + first, values.begin() + std::min(first + count, values.size())};
}

/// Whether the pointers are sure to name different elements inside a register tensor.
bool are_distinct_registers(const Values& pointers, ir::Type element) {
  std::unordered_set<uint64_t> offsets;
  return std::ranges::all_of(pointers, [&](const Value* pointer) {
    uint64_t offset = 0;
    while (pointer->defined_by(Opcode::PointerAdd) && pointer->op->operands[1]->is_constant()) {
      offset += pointer->op->operands[1]->bits;
      pointer = pointer->op->operands[0];
    }
    const ir::Op* allocate = pointer->defined_by(Opcode::Allocate);
    return allocate && int64_t(offset) >= 0 &&
           int64_t(offset) <= allocate->get<ir::Allocation>().bytes - element.bytes() &&
           offsets.insert(offset).second;
  });
}

class Copier {
 public:
  Copier(Context& cx, const CopyOptions& options, const View& source, const View& destination)
      : cx_(cx),
        builder_(cx.builder()),
        options_(options),
        atom_(options.atom),
        instruction_(atoms::instruction(atom_.kind)),
        source_(source),
        destination_(destination) {}

  void run(const Values& predicate, const Values& zeroable) {
    check_operands();
    const Values mask = spread(predicate);
    switch (atom_.kind) {
      case CopyKind::Plain: return plain(mask);
      case CopyKind::Async: return asynchronous(mask, zeroable);
      default: return matrices(mask);
    }
  }

 private:
  Index values_on(atoms::Side side) const {
    return size(cx_, thread_values(cx_, atom_, side).mode(1)).value();
  }

  void check_operands() {
    const std::string what =
        concat("cannot copy the ", to_string(source_), " to the ", to_string(destination_), ": ");
    if (source_.element != destination_.element) {
      builder_.fail(what + "the types differ\nhint: convert with `dst.store(src.load().to(type))`");
    }
    if (source_.element.bytes() * 8 != atom_.element_bits) {
      builder_.fail(concat(what, "the atom is for elements of ", atom_.element_bits, " bits"));
    }
    const Index from = static_size(cx_, source_), to = static_size(cx_, destination_);
    const Index reads = values_on(atoms::Side::Source),
                writes = values_on(atoms::Side::Destination);
    if (from * writes != to * reads) {
      builder_.fail(concat(what, "they have ", from, " and ", to, " elements"));
    }
    if (from % reads) {
      builder_.fail(concat(what, from, " elements are no whole number of atoms of ", reads));
    }
    atoms_ = from / reads;
  }

  /// The predicate with an entry for each element.
  Values spread(const Values& predicate) const {
    const Index given = std::ssize(predicate), elements = atoms_ * atom_.values();
    if (given == 0 || given == elements) return predicate;
    if (given != atoms_) {
      builder_.fail(concat("the predicate has ", given, " entries, for a copy of ", elements,
                           " elements in ", atoms_, " atoms\nit needs one for each of either"));
    }
    Values mask;
    for (Value* entry : predicate) mask.insert(mask.end(), atom_.values(), entry);
    return mask;
  }

  Value* all_of(const Values& conditions) const {
    Value* all = builder_.boolean(true);
    for (Value* condition : conditions) all = builder_.binary(Opcode::And, all, condition);
    return all;
  }

  ir::Access access(const View& view, const std::string& hints) const {
    const bool claims = atom_.values() > 1 && view.space() != Space::Register;
    return {.max_bytes = options_.max_bytes,
            .claimed_bytes = claims ? int(std::min<Index>(atom_.bits / 8, 16)) : 0,
            .hints = view.space() == Space::Global ? hints : ""};
  }

  void plain(const Values& mask) {
    const ir::Type element = source_.element;
    const Values from = addresses(cx_, source_), to = addresses(cx_, destination_);
    for (size_t first = 0; first < from.size(); first += kBatch) {
      const Values targets = part(to, first, kBatch);
      Values where = part(mask, first, kBatch), kept;
      // A masked load can leave registers as they were, which saves a select on each element.
      const bool keeps = !where.empty() && are_distinct_registers(targets, element);
      if (keeps) kept = builder_.gather(element, targets);
      const Values values = builder_.gather(element, part(from, first, kBatch), where, kept,
                                            access(source_, options_.load_hints));
      if (keeps) where.clear();
      builder_.scatter(targets, values, where, access(destination_, options_.store_hints));
    }
  }

  void emit_async(Value* to, Value* from, Value* bytes_read, Value* predicate) {
    copy_async(builder_, {to, from, int(atom_.bits / 8), bytes_read, predicate},
               options_.load_hints);
  }

  /// An atom whose elements are not all wanted, or not all inside the tensor, one by one.
  void emit_elements(Value* to, Value* from, const Values& wanted, const Values& zeroable) {
    const ir::Type element = source_.element;
    Values sources, targets, written;
    for (size_t i = 0; i < wanted.size(); ++i) {
      sources.push_back(advance(cx_, from, element, Index(i)));
      targets.push_back(advance(cx_, to, element, Index(i)));
      if (!zeroable.empty()) written.push_back(builder_.binary(Opcode::Or, wanted[i], zeroable[i]));
    }
    const Values zeros(wanted.size(), builder_.constant(element, 0));
    builder_.scatter(targets, builder_.gather(element, sources, wanted, zeros), written);
  }

  void asynchronous(const Values& mask, const Values& zeroable) {
    require_space(cx_, source_, Space::Global, "the source of cp.async");
    require_space(cx_, destination_, Space::Shared, "the destination of cp.async");
    const Index count = atom_.values();
    const std::string user = concat("a cp.async of ", atom_.bits / 8, " bytes");
    const Values from = run_addresses(cx_, source_, count, user);
    const Values to = run_addresses(cx_, destination_, count, user);
    for (Index i = 0; i < atoms_; ++i) {
      if (mask.empty()) {
        emit_async(to[i], from[i], nullptr, nullptr);
        continue;
      }
      const Values wanted = part(mask, i * count, count), inside = part(zeroable, i * count, count);
      Value* all = all_of(wanted);
      Value* bytes = builder_.select(all, builder_.integer(atom_.bits / 8, Scalar::I32),
                                     builder_.integer(0, Scalar::I32));
      if (std::count(wanted.begin(), wanted.end(), wanted[0]) == count) {
        emit_async(to[i], from[i], bytes, builder_.binary(Opcode::Or, all, all_of(inside)));
        continue;
      }
      ir::Op* branch = builder_.open_if(all);
      builder_.enter(branch, 0);
      emit_async(to[i], from[i], nullptr, nullptr);
      builder_.leave();
      builder_.enter(branch, 1);
      emit_elements(to[i], from[i], wanted, inside);
      builder_.leave();
    }
  }

  void matrices(const Values& mask) {
    const std::string name = instruction_.name;
    if (!mask.empty()) {
      builder_.fail(concat(name, " takes no predicate: a whole warp runs it together"));
    }
    const bool loads = atom_.kind == CopyKind::LoadMatrix;
    const View& shared = loads ? source_ : destination_;
    const View& registers = loads ? destination_ : source_;
    require_space(cx_, shared, Space::Shared,
                  concat(loads ? "the source" : "the destination", " of ", name));
    require_space(cx_, registers, Space::Register,
                  concat(loads ? "the destination" : "the source", " of ", name));
    const size_t words = atom_.bits / 32;
    const ir::Instruction instruction = matrix_instruction(atom_);
    const Values rows = run_addresses(cx_, shared, 128 / atom_.element_bits, name);
    const Values slots = addresses(cx_, registers);
    for (Index i = 0; i < atoms_; ++i) {
      const Values mine = part(slots, i * atom_.values(), atom_.values());
      if (loads) {
        const Values loaded =
            builder_.instruction(instruction, {rows[i]}, std::vector<ir::Type>(words, Scalar::U32));
        builder_.scatter(mine, from_words(builder_, loaded, registers.element));
      } else {
        Values operands = to_words(builder_, builder_.gather(registers.element, mine));
        operands.insert(operands.begin(), rows[i]);
        builder_.instruction(instruction, operands);
      }
    }
  }

  Context& cx_;
  ir::Builder& builder_;
  const CopyOptions& options_;
  const atoms::CopyAtom& atom_;
  atoms::CopyInstruction instruction_;
  const View& source_;
  const View& destination_;
  Index atoms_ = 0;
};

}  // namespace

ir::Instruction matrix_instruction(const atoms::CopyAtom& atom) {
  const atoms::CopyInstruction form = atoms::instruction(atom.kind);
  const bool loads = atom.kind == CopyKind::LoadMatrix;
  const size_t words = atom.bits / 32;
  ir::Instruction instruction{
      .name = form.name,
      .text = concat(form.ptx, ".x", words, atom.transpose ? ".trans" : "", ".shared.b16 ",
                     loads ? operand_list("$=", 0, words) + ", [$0];"
                           : "[$0], " + operand_list("$", 1, words) + ";"),
      .roles = {Role::Address},
      .effects = {loads, !loads, true},
      .sm = form.sm,
      .ptx_version = form.ptx_version};
  if (!loads) instruction.roles.resize(1 + words, Role::Value);
  return instruction;
}

void copy_async(ir::Builder& builder, const AsyncCopy& copy, std::string_view hints) {
  const atoms::CopyInstruction form = atoms::instruction(CopyKind::Async);
  ir::Instruction instruction{.name = form.name,
                              .text = concat(form.ptx, hints, ".shared.global [$0], [$1], ",
                                             copy.bytes, copy.limit ? ", $2;" : ";"),
                              .roles = {Role::Address, Role::Address},
                              .effects = {true, true}};
  Values operands{copy.to, copy.from};
  if (copy.limit) {
    operands.push_back(copy.limit);
    instruction.roles.push_back(Role::Value);
    if (copy.limit->type.is_bool()) instruction.ptx_version = 75;
  }
  builder.instruction(std::move(instruction), operands, {}, copy.predicate);
}

void validate(const CopyOptions& options) {
  const atoms::CopyAtom& atom = options.atom;
  auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    throw ir::Error(ir::ErrorKind::Compile,
                    concat("there is no ", atoms::instruction(atom.kind).name, " of ", atom.bits,
                           " bits for elements of ", atom.element_bits, ": ", rule));
  };
  require(atom.bits > 0 && atom.bits % atom.element_bits == 0, "it must move whole elements");
  if (atom.kind == CopyKind::TmaLoad || atom.kind == CopyKind::TmaStore) return;
  require((atom.bits & (atom.bits - 1)) == 0, "the size must be a power of two");
  if (atom.kind == CopyKind::Async) {
    require(atom.bits >= 32 && atom.bits <= 128, "it moves 32, 64 or 128 bits");
    require(options.load_hints != ".cg" || atom.bits == 128, "LoadCacheMode.GLOBAL needs 128 bits");
  } else if (atom.moves_matrices()) {
    require(atom.bits >= 32 && atom.bits <= 128, "it moves 1, 2 or 4 matrices");
    require(atom.element_bits <= (atom.transpose ? 16 : 32), "the elements are too wide");
  }
}

void copy(Context& cx, const CopyOptions& options, const View& source, const View& destination,
          const Values& predicate, const Values& zeroable) {
  Copier(cx, options, source, destination).run(predicate, zeroable);
}

}  // namespace tegula::tensor
