// The structures of XLA's foreign function interface that we use, as its binary interface fixes
// them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tegula::python::xla {

inline constexpr int kMajorVersion = 0;

/// The start of a structure that a later version may lengthen.
struct Extension {
  size_t size;
  int type;
  Extension* next;
};
inline constexpr int kMetadataExtension = 1;

struct Version {
  size_t size;
  Extension* extensions;
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

/// With this among a frame's extensions, XLA only asks a handler to describe itself.
struct MetadataRequest {
  Extension base;
  Metadata* metadata;
};

struct Error;
enum ErrorCode : int { kInvalidArgument = 3, kNotFound = 5, kInternal = 13 };

struct ErrorRequest {
  size_t size;
  Extension* extensions;
  const char* message;
  ErrorCode code;
};

struct StreamRequest {
  size_t size;
  Extension* extensions;
  void* context;
  void* stream;
};

struct Api {
  size_t size;
  Extension* extensions;
  Version version;
  const void* internal;
  Error* (*create_error)(ErrorRequest*);
  void* unused[3];
  Error* (*get_stream)(StreamRequest*);
};

/// Dense and row-major.
struct Buffer {
  size_t size;
  Extension* extensions;
  int type;
  void* data;
  int64_t rank;
  const int64_t* extents;
};

struct Buffers {
  size_t size;
  Extension* extensions;
  int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Text {
  const char* start;
  size_t length;
};
inline constexpr int kTextAttribute = 4;

struct Attributes {
  size_t size;
  Extension* extensions;
  int64_t count;
  const int* kinds;
  const Text* const* names;
  const void* const* values;
};

struct CallFrame {
  size_t size;
  Extension* extensions;
  const Api* api;
  void* context;
  int stage;
  Buffers operands, results;
  Attributes attributes;
};

}  // namespace tegula::python::xla
