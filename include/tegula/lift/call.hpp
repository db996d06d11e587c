// One call of the algebra on types: its operands as values, and its result as words.
#pragma once

#include "tegula/lift/tape.hpp"

namespace tegula::inline cute {
namespace detail {

struct Operand {
  const Token* tokens;
  int leaves;
};

/// A result's node is two words. The first has its kind and, from this bit on, a leaf's basis or
/// a tuple's arity. The second is a leaf's value or type, or where the node's modes begin.
inline constexpr int head_shift = 8;
TEGULA_CONSTEXPR Index head_of(Kind kind, unsigned long long detail = 0) {
  return static_cast<Index>(kind) | static_cast<Index>(detail << head_shift);
}

/// The context that an operation's `run` receives.
template <class Unused = void>
class Call : public Tape<Unused> {
 public:
  using Int = Traced;
  using Tuple = core::Tuple<Int>;
  using Layout = core::Layout<Int>;
  using Tiler = core::Tiler<Int>;

  core::Vector<Index> nodes;    ///< The result. The modes of a node are neighbours.
  core::Vector<Index> outputs;  ///< The slots of the result's run-time leaves.
  int inputs = 0;

  TEGULA_CONSTEXPR Call(const Operand* operands, int count) : operands_(operands) {
    for (int i = 0; i < count; ++i) inputs += operands[i].leaves;
    for (int i = 0; i < inputs; ++i) this->slots.push_back({});
  }

  TEGULA_CONSTEXPR Tuple tuple_at(int operand) {
    seek(operand);
    return read_tuple(false);
  }

  /// As tuple_at, for a tuple whose leaves are known not to be negative.
  TEGULA_CONSTEXPR Tuple shape_at(int operand) {
    seek(operand);
    return read_tuple(true);
  }

  TEGULA_CONSTEXPR Layout layout_at(int operand) {
    seek(operand);
    if (at_->leaf.kind == Kind::Layout) return read_layout();
    this->refuse("a tuple or an integer stands where a layout is needed");
    return Layout::unit();
  }

  TEGULA_CONSTEXPR Tiler tiler_at(int operand) {
    seek(operand);
    return read_tiler();
  }

  TEGULA_CONSTEXPR Index constant_at(int operand) {
    const Token& token = *operands_[operand].tokens;
    if (token.leaf.kind != Kind::Static) this->refuse("a static integer is needed");
    return token.leaf.kind == Kind::Static ? token.leaf.value : 1;
  }

  /// Sets the result: an integer, a tuple, a layout or a tiler. Several make a tuple.
  template <class... Values>
  TEGULA_CONSTEXPR void result(const Values&... values) {
    int place = reserve(1);
    if (sizeof...(Values) > 1) place = open(place, Kind::Tuple, sizeof...(Values));
    (write(place++, values), ...);
  }

 private:
  /// The nodes of one tuple among the tokens, as `Tree::like` takes them.
  struct Span {
    const Token* first;
    const Token* last;
    TEGULA_CONSTEXPR const Span& nodes() const { return *this; }
    TEGULA_CONSTEXPR const Token* begin() const { return first; }
    TEGULA_CONSTEXPR const Token* end() const { return last; }
  };

  TEGULA_CONSTEXPR void seek(int operand) {
    at_ = operands_[operand].tokens;
    next_slot_ = 0;
    for (int i = 0; i < operand; ++i) next_slot_ += operands_[i].leaves;
  }

  TEGULA_CONSTEXPR core::Term<Int> read_term(const Token::Leaf& leaf, bool is_extent) {
    if (leaf.kind == Kind::Whole) return core::Underscore();
    if (leaf.kind == Kind::Static) return {leaf.value, {leaf.basis}};
    this->declare(next_slot_, static_cast<int>(leaf.value), is_extent);
    return {Int::slot(next_slot_++), {leaf.basis}};
  }

  TEGULA_CONSTEXPR Span read_span() {
    const Token* const first = at_;
    for (int open = 1; open > 0; ++at_) {
      if (at_->leaf.kind == Kind::Layout) this->refuse("a layout stands where a tuple is needed");
      open += at_->arity < 0 ? -1 : at_->arity - 1;
    }
    return {first, at_};
  }

  TEGULA_CONSTEXPR Tuple read_tuple(bool is_shape) {
    return Tuple::like(read_span(),
                       [&](const Token::Leaf& leaf) { return read_term(leaf, is_shape); });
  }

  TEGULA_CONSTEXPR Layout read_layout() {
    ++at_;
    const Span shape = read_span(), stride = read_span();
    bool congruent = shape.last - shape.first == stride.last - stride.first;
    int extents = 0;
    for (const Token *s = shape.first, *d = stride.first; congruent && s != shape.last; ++s, ++d) {
      congruent = s->arity == d->arity;
      extents += s->leaf.kind == Kind::Dynamic;
    }
    if (!congruent) {
      this->refuse("the shape and the stride are not nested alike");
      return Layout::unit();
    }
    int extent_slot = next_slot_;
    next_slot_ += extents;
    const Token* step = stride.first;
    return Layout::like(shape, [&](const Token::Leaf& leaf) {
      while (step->arity >= 0) ++step;
      if (leaf.kind == Kind::Whole || leaf.basis != 0 || step->leaf.kind == Kind::Whole) {
        this->fail(core::Error::NotAnInteger, 0, 0);
      }
      if (leaf.value < 0) this->fail(core::Error::NegativeExtent, leaf.value, 0);
      Int extent = leaf.value < 0 ? 1 : leaf.value;
      if (leaf.kind == Kind::Dynamic) {
        this->declare(extent_slot, static_cast<int>(leaf.value), true);
        extent = Int::slot(extent_slot++);
      }
      return core::Mode<Int>{extent, read_term((step++)->leaf, false)};
    });
  }

  TEGULA_CONSTEXPR Tiler read_tiler() {
    if (at_->leaf.kind == Kind::Layout) return read_layout();
    const Token& token = *at_++;
    if (token.leaf.kind == Kind::Whole) return core::Underscore();
    if (token.arity < 0) return read_term(token.leaf, true).value;
    Tiler tiler;
    for (int i = 0; i < token.arity; ++i) tiler.push_back(read_tiler());
    return tiler;
  }

  TEGULA_CONSTEXPR int reserve(int count) {
    for (int i = 0; i < 2 * count; ++i) nodes.push_back(0);
    return nodes.size() / 2 - count;
  }

  TEGULA_CONSTEXPR void set(int place, Kind kind, unsigned long long detail, Index value) {
    nodes[2 * place] = head_of(kind, detail);
    nodes[2 * place + 1] = value;
  }

  /// Returns the place of the first mode.
  TEGULA_CONSTEXPR int open(int place, Kind kind, int arity) {
    const int first = reserve(arity);
    set(place, kind, arity, first);
    return first;
  }

  TEGULA_CONSTEXPR void write(int place, Int value) { write(place, core::Term<Int>(value)); }
  TEGULA_CONSTEXPR void write(int place, Index value) { set(place, Kind::Static, 0, value); }

  TEGULA_CONSTEXPR void write(int place, const core::Term<Int>& term) {
    const Index value = term.value.value();
    if (term.is_underscore) return set(place, Kind::Whole, 0, 0);
    if (term.value.is_known()) return set(place, Kind::Static, term.basis.bytes, value);
    set(place, Kind::Dynamic, term.basis.bytes, this->slots[static_cast<int>(value)].type);
    outputs.push_back(value);
  }

  /// Writes the subtree at `node`, each leaf through `write_leaf`, and returns the node after it.
  template <class Node, class WriteLeaf>
  TEGULA_CONSTEXPR const Node* write_tree(int place, const Node* node, WriteLeaf write_leaf) {
    const int arity = node->arity;
    if (arity < 0) write_leaf(place, node->leaf);
    const int first = arity < 0 ? 0 : open(place, Kind::Tuple, arity);
    ++node;
    for (int i = 0; i < arity; ++i) node = write_tree(first + i, node, write_leaf);
    return node;
  }

  TEGULA_CONSTEXPR void write(int place, const Tuple& tuple) {
    write_tree(place, tuple.nodes().begin(), [&](int at, const auto& term) { write(at, term); });
  }

  TEGULA_CONSTEXPR void write(int place, const Layout& layout) {
    const int first = open(place, Kind::Layout, 2);
    const auto* root = layout.nodes().begin();
    write_tree(first, root, [&](int at, const auto& mode) { write(at, mode.extent); });
    write_tree(first + 1, root, [&](int at, const auto& mode) { write(at, mode.stride); });
  }

  TEGULA_CONSTEXPR void write(int place, const Tiler& tiler) {
    using TileKind = typename core::Tile<Int>::Kind;
    write_tree(place, tiler.nodes().begin(), [&](int at, const core::Tile<Int>& tile) {
      if (tile.kind == TileKind::Whole) return set(at, Kind::Whole, 0, 0);
      if (tile.kind == TileKind::Extent) return write(at, tile.layout.leaf().extent);
      write(at, tile.layout);
    });
  }

  const Operand* operands_;
  const Token* at_ = nullptr;
  int next_slot_ = 0;
};

}  // namespace detail
}  // namespace tegula::inline cute
