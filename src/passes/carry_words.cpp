// Keeps the small elements of a loaded word packed while a loop or a branch hands them on.
#include <algorithm>
#include <map>

#include "passes/names.hpp"
#include "passes/passes.hpp"

namespace tegula::passes {
namespace {

constexpr int kWordBits = 32;

bool is_small(const Value* value) { return value->type.bits() == 8 || value->type.bits() == 16; }

class WordCarrier : public Rewriter {
 public:
  explicit WordCarrier(const ir::Module& module) : Rewriter(module) {
    for (const ir::Function& function : module.functions) find_words(function.body);
  }

 private:
  /// Which piece of which word a value is. A word that is yet to be made goes by its first piece.
  struct Piece {
    const Value* word;
    int index;
  };

  void find_words(const ir::Region& region) {
    for (const Op* op : region.ops) {
      if (op->code == Opcode::Extract && op->operands[0]->type.bits() == kWordBits) {
        pieces_[op->result()] = {op->operands[0], int(op->immediate)};
      }
      if (!ir::is_construct(op->code)) continue;
      find_words(op->regions[0]);
      for (const Op* edge : op->continues) group(op->carried(), edge->operands);
      if (op->regions.size() > 1) find_words(op->regions[1]);
      for (const Op* edge : op->exits) group(op->results, edge->operands);
    }
  }

  /// Joins the targets that get all the pieces of one word from `sources`.
  void group(ValueSpan targets, ValueSpan sources) {
    std::map<std::pair<uint32_t, Scalar>, Values> words;
    for (size_t i = 0; i < targets.size(); ++i) {
      const auto piece = pieces_.find(sources[i]);
      if (piece == pieces_.end() || !live(targets[i]) || pieces_.contains(targets[i])) continue;
      Values& word = words[{piece->second.word->id, targets[i]->type.scalar}];
      word.resize(kWordBits / targets[i]->type.bits());
      word[piece->second.index] = targets[i];
    }
    for (const auto& [key, word] : words) {
      if (std::count(word.begin(), word.end(), nullptr) || !is_defined_together(word)) continue;
      for (int i = 0; i < std::ssize(word); ++i) pieces_[word[i]] = {word[0], i};
    }
  }

  /// An undefined piece would make the simulator distrust the whole word.
  static bool is_defined_together(const Values& word) {
    const Values first = ir::incoming(word[0]);
    return std::all_of(word.begin(), word.end(), [&](const Value* piece) {
      return std::equal(first.begin(), first.end(), ir::incoming(piece).begin(),
                        [](Value* a, Value* b) { return a->is_undefined() == b->is_undefined(); });
    });
  }

  /// The positions in `targets` of each single value, and then of each whole word's pieces.
  std::vector<std::vector<size_t>> bundles(ValueSpan targets) const {
    std::map<uint32_t, std::vector<size_t>> words;
    std::vector<std::vector<size_t>> all;
    for (size_t i = 0; i < targets.size(); ++i) {
      const auto piece = pieces_.find(targets[i]);
      if (piece == pieces_.end()) {
        all.push_back({i});
        continue;
      }
      std::vector<size_t>& word = words[piece->second.word->id];
      word.resize(kWordBits / targets[i]->type.bits(), SIZE_MAX);
      word[piece->second.index] = i;
    }
    for (const auto& [id, word] : words) {
      const bool is_whole = std::count(word.begin(), word.end(), SIZE_MAX) == 0;
      if (is_whole) all.push_back(word);
      for (const size_t i : word) {
        if (!is_whole && i != SIZE_MAX) all.push_back({i});
      }
    }
    return all;
  }

  Values send(const Op&, Edge, ValueSpan targets, ValueSpan sources) override {
    Values sent;
    for (const std::vector<size_t>& bundle : bundles(targets)) {
      Values pieces;
      for (const size_t i : bundle) pieces.push_back(map(sources[i]));
      sent.push_back(pieces.size() == 1 ? pieces[0] : builder.pack(pieces));
    }
    return sent;
  }

  void receive(const Op&, Edge, ValueSpan targets, ValueSpan received) override {
    size_t next = 0;
    for (const std::vector<size_t>& bundle : bundles(targets)) {
      Value* value = received[next++];
      for (int piece = 0; piece < std::ssize(bundle); ++piece) {
        const Value* target = targets[bundle[piece]];
        set(target, bundle.size() == 1 ? value : builder.extract(value, piece, target->type));
      }
    }
  }

  std::unordered_map<const Value*, Piece> pieces_;
};

}  // namespace

bool carries_small_values(const ir::Module& module) {
  return any_operation(module, [](const Op& op) {
    return op.target && std::any_of(op.operands.begin(), op.operands.end(), is_small);
  });
}

ModulePointer carry_words(const ir::Module& module) { return WordCarrier(module).run(); }

}  // namespace tegula::passes
