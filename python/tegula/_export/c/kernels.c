/* ---- The kernels, and the tensor maps that they take. Each table ends with an unused row ---- */

typedef struct tg_kernel {
  const char *name, *place, *entry;
  const char* const* ptx; /* in pieces, since C limits a literal's length */
  /* A letter for each parameter: `m` for a tensor map, `v` for any other value. */
  const char* parameters;
  int64_t shared_bytes, max_threads;
  bool has_cluster, cooperative, programmatic, line_info;
} tg_kernel;

typedef struct tg_tensor_map {
  const char *tensor, *place;
  uint32_t data_type, element_bytes, swizzle, l2_promotion, rank, box[5];
  bool stored_to;
} tg_tensor_map;
