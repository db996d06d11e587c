// The kernels and variables that a program registers as it starts, by their host addresses.
#pragma once

#include <list>
#include <set>

#include "cudart/device.hpp"
#include "cudart/heap.hpp"

namespace tegula::cudart {

/// The device code of one translation unit. It is decoded on first use.
struct Image {
  const void* fat_binary = nullptr;
  std::optional<sim::Module> module;
  std::string text;  ///< The PTX of one that the driver loaded, which has no fat binary.
  std::set<std::string> functions;  ///< Its kernels' handles are the addresses of these names.
};

struct Kernel {
  Image* image = nullptr;
  const char* name = nullptr;
  /// Filled in on first use, and then changed by cudaFuncSetAttribute.
  std::optional<FunctionAttributes> attributes;
  std::vector<sim::Parameter> parameters;
};

class Registry {
 public:
  Registry(const Device& device, Heap& heap) : device_(device), heap_(heap) {}

  Image* add_image(const void* fat_binary) { return &images_.emplace_back(Image{fat_binary}); }
  void add_kernel(Image* image, const void* host, const char* name);
  void add_variable(Image* image, const void* host, const char* name);
  /// The host reaches a managed variable through `*host`, which loading its image sets.
  void add_managed_variable(Image* image, void** host, const char* name);
  void remove_image(Image* image);
  bool empty() const { return images_.empty(); }

  /// Modules of the driver's last until they are removed, or until a reset.
  Image* add_module(std::string text);
  bool has_module(const Image* image) const;
  const void* function_of(Image* module, const std::string& name);
  uint64_t resets() const { return resets_; }

  void load(Image& image);
  /// Gives variables their first values again, and kernels their first attributes.
  void reset();

  bool has_kernel(const void* host) const { return kernels_.contains(host); }
  Kernel& kernel(const void* host);
  const Allocation& variable(const void* host);

 private:
  struct Variable {
    Image* image;
    const char* name;
    void** managed;
  };

  const Device& device_;
  Heap& heap_;
  std::list<Image> images_;
  uint64_t resets_ = 0;
  std::map<const void*, Kernel> kernels_;
  std::map<const void*, Variable> variables_;
};

}  // namespace tegula::cudart
