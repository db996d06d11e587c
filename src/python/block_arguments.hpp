// Reads the arguments of a block-level launch, and decides what its compilation may assume of them.
#pragma once

#include "python/arguments.hpp"
#include "runtime/caller.hpp"

namespace tegula::python {

struct BlockParameter {
  nb::object name;
  Annotation annotation;
  bool specializes = true;  ///< on being 1, on sign, and on what follows
  bool specializes_alignment = true;
  nb::object fallback;  ///< null if there is no default
};

/// One run-time value of a launch, as a compilation sees it.
struct Slot {
  runtime::ArgumentType type;
  ir::ParameterFacts facts;
};

/// How objects are passed whose Category is Opaque, or a dataclass's.
enum class Passing : uint8_t {
  Constant,
  Constexpr,   ///< its `value` is the constant
  Descriptor,  ///< has `base`, `shape`, `strides`, `block_shape` and `padding`
  Address,     ///< has `data_ptr` and `dtype`
};

class BlockReader {
 public:
  explicit BlockReader(size_t expected);
  /// Starts again. With `describes`, fills in `slots` too, and `read` gives descriptions.
  void reset(bool describes);

  /// A description is one of `("constant", value)`, `("one", value)`, `("number", slot)`,
  /// `("pointer", slot, Scalar)`, `("tuple", example, parts)` and `("descriptor", example, base,
  /// shape, strides)`.
  nb::object read(nb::handle value, const BlockParameter& parameter, const Path& path,
                  int depth = 0);
  void add_constant(nb::handle value, const Path& path, int depth = 0);
  /// Ends the arguments: finds which tensors overlap, and adds the grid's sizes and the stream.
  void finish(nb::handle stream);
  /// `grid` is a tuple or a list.
  void set_grid(nb::handle grid);

  Key key;
  Values values;
  std::vector<Slot> slots;

 private:
  struct Reach {
    runtime::Memory memory;
    size_t slot;
    int alias_class;
  };

  template <class... Parts>
  nb::object describe(const Parts&... parts) const {
    return describes_ ? nb::object(nb::make_tuple(parts...)) : nb::object();
  }
  runtime::Argument& add_value(uint64_t bits);
  nb::object add_number(uint64_t bits, ir::Scalar type, int64_t divisor, bool is_natural,
                        const Path& path);
  nb::object read_number(nb::handle value, const TypeInfo& info, const BlockParameter& parameter,
                         const Path& path);
  /// Gives whether the tensor's extents are known.
  bool add_memory(nb::handle value, const TypeInfo& info, const Path& path);
  nb::object add_pointer(bool is_bounded, bool specializes, const Path& path);
  nb::object read_tuple(nb::handle value, const BlockParameter& parameter, const Path& path,
                        int depth);
  nb::object read_descriptor(nb::handle descriptor, const Path& path);

  bool describes_ = false;
  std::vector<Reach> reaches_;
};

}  // namespace tegula::python
