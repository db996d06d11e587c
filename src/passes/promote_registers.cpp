// Promotion of register tensors to SSA values.
#include <algorithm>
#include <map>
#include <set>

#include "passes/access.hpp"
#include "passes/names.hpp"
#include "passes/passes.hpp"
#include "passes/register_tensors.hpp"

namespace tegula::passes {
namespace {

/// A tensor is cut into cells of one type, each of which is one variable.
struct Cells {
  Type type;
  std::map<int64_t, size_t> numbers;  ///< of the cells that are accessed, by their index
};

/// Packed pairs stay packed, so that the loops that carry them need not take them apart.
Type cell_type(const RegisterTensor& tensor) {
  if (tensor.types.size() == 1) return tensor.types[0];
  int least = 8, greatest = 1;
  for (const Type type : tensor.types) {
    least = std::min(least, type.bytes());
    greatest = std::max(greatest, type.bytes());
  }
  const int bytes = std::max(least, std::min(greatest, 4));
  const Type element = tensor.allocation().element;
  return element.bytes() == bytes && !element.is_bool() ? element
                                                        : ir::integer_type(8 * bytes, false);
}

class Promoter : public Rewriter {
 public:
  explicit Promoter(const ir::Module& module) : Rewriter(module), tensors_(module, live) {
    for (const RegisterTensor& tensor : tensors_.all()) {
      if (tensor.is_static() && !tensor.asynchronous_use) cells_[&tensor].type = cell_type(tensor);
    }
    walk(module, [this](const Op& op) {
      if (is_copy(op) && live(op) && cells(op.operands[0])) number_cells(op);
    });
  }

 private:
  Cells* cells(const Value* pointer) {
    const auto found = cells_.find(tensors_[pointer].tensor);
    return found == cells_.end() ? nullptr : &found->second;
  }

  /// Numbers the cells that a copy touches, and notes which constructs change them.
  void number_cells(const Op& op) {
    const Elements elements(op);
    Cells& tensor = *cells(op.operands[0]);
    const ir::Region* home = tensors_[op.operands[0]].tensor->allocate->parent;
    const int bytes = tensor.type.bytes();
    for (size_t i = 0; i < elements.count; ++i) {
      if (elements.predicates[i]->is(0)) continue;
      const int64_t offset = *tensors_[elements.pointers[i]].offset;
      for (int64_t index = offset / bytes; index * bytes < offset + elements.type.bytes();
           ++index) {
        const auto [entry, is_new] = tensor.numbers.try_emplace(index, state_.size());
        if (is_new) state_.push_back(builder.undefined(tensor.type));
        if (op.code != Opcode::Scatter) continue;
        for (const Op* inner = &op; inner->parent != home; inner = inner->parent->owner) {
          if (!changed_[inner->parent->owner].insert(entry->second).second) break;
        }
      }
    }
  }

  void rewrite(const Op& op) override {
    const bool makes_pointer = op.results.size() == 1 && cells(op.result());
    if (op.code == Opcode::Allocate && makes_pointer) {
      const Cells& tensor = *cells(op.result());
      for (const auto& [index, cell] : tensor.numbers)
        state_[cell] = builder.undefined(tensor.type);
    }
    if (makes_pointer) return;
    if (!is_copy(op) || !cells(op.operands[0])) return Rewriter::rewrite(op);

    const Elements elements(op);
    const Cells& tensor = *cells(op.operands[0]);
    for (size_t i = 0; i < elements.count; ++i) {
      Value *predicate = map(elements.predicates[i]), *given = map(elements.data[i]);
      const bool loads = op.code == Opcode::Gather;
      if (predicate->is(0)) {
        if (loads) set(op.results[i], given);
        continue;
      }
      const int64_t offset = *tensors_[elements.pointers[i]].offset;
      if (loads) {
        set(op.results[i], either(predicate, read(tensor, offset, elements.type), given));
      } else if (predicate->is(1)) {
        write(tensor, offset, given);
      } else {
        write(tensor, offset, either(predicate, given, read(tensor, offset, elements.type)));
      }
    }
  }

  Value* either(Value* predicate, Value* if_true, Value* if_false) {
    return if_false->is_undefined() ? if_true : builder.select(predicate, if_true, if_false);
  }

  Value*& cell(const Cells& tensor, int64_t offset) {
    return state_[tensor.numbers.at(offset / tensor.type.bytes())];
  }

  Value* read(const Cells& tensor, int64_t offset, Type type) {
    Value* first = cell(tensor, offset);
    if (type == tensor.type) return first;
    if (type.is_bool()) return builder.convert(read(tensor, offset, Scalar::U8), type);
    const int bytes = tensor.type.bytes();
    if (type.bytes() <= bytes) return builder.extract(first, offset % bytes / type.bytes(), type);
    Values pieces;
    for (int at = 0; at < type.bytes(); at += bytes) pieces.push_back(cell(tensor, offset + at));
    return builder.bitcast(builder.pack(pieces), type);
  }

  void write(const Cells& tensor, int64_t offset, Value* value) {
    if (value->type != tensor.type && value->type.is_bool()) {
      value = builder.convert(value, Scalar::U8);
    }
    const int bytes = tensor.type.bytes(), given = value->type.bytes();
    Value*& first = cell(tensor, offset);
    if (value->type == tensor.type) {
      first = value;
    } else if (given >= bytes) {
      for (int at = 0; at < given; at += bytes) {
        cell(tensor, offset + at) = builder.extract(value, at / bytes, tensor.type);
      }
    } else {
      // The rest of a fresh cell is zero, or the simulator would take all of it for undefined.
      Value* whole = first->is_undefined() ? builder.constant(tensor.type, 0) : first;
      Values pieces;
      for (int piece = 0; piece < bytes / given; ++piece) {
        const bool is_written = piece == offset % bytes / given;
        pieces.push_back(is_written ? value : builder.extract(whole, piece, value->type));
      }
      first = builder.bitcast(builder.pack(pieces), tensor.type);
    }
  }

  /// An If's second arm starts from what its first arm started from.
  void begin_region(const Op& construct, int region) override {
    if (construct.code != Opcode::If) return;
    Values& before = before_[&construct];
    if (region == 0) {
      before = send(construct, Edge::Exit, {}, {});
    } else {
      receive(construct, Edge::Exit, {}, before);
    }
  }

  Values send(const Op& construct, Edge, ValueSpan, ValueSpan sources) override {
    Values sent = map(sources);
    for (const size_t cell : changed_[&construct]) sent.push_back(state_[cell]);
    return sent;
  }

  void receive(const Op& construct, Edge edge, ValueSpan targets, ValueSpan received) override {
    Rewriter::receive(construct, edge, targets, received);
    size_t next = targets.size();
    for (const size_t cell : changed_[&construct]) state_[cell] = received[next++];
  }

  const RegisterTensors tensors_;
  std::unordered_map<const RegisterTensor*, Cells> cells_;
  Values state_;  ///< what each cell holds now
  std::unordered_map<const Op*, std::set<size_t>> changed_;
  std::unordered_map<const Op*, Values> before_;
};

}  // namespace

ModulePointer promote_registers(const ir::Module& module) { return Promoter(module).run(); }

}  // namespace tegula::passes
