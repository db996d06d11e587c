#ifndef TEGULA_EXPORT_STATUS
#define TEGULA_EXPORT_STATUS
/* Only after TEGULA_DRIVER_ERROR may some of a call's launches have been made. */
typedef enum tegula_status {
  TEGULA_OK = 0,
  TEGULA_BAD_ARGUMENT = 1,
  TEGULA_FAILED_ASSERTION = 2,
  TEGULA_NO_DEVICE = 3, /* no driver, no GPU, or one that cannot run this code */
  TEGULA_DRIVER_ERROR = 4
} tegula_status;

typedef struct tegula_error {
  int driver_result; /* a CUresult, or 0 if the driver is not to blame */
  char message[1024];
} tegula_error;

struct CUstream_st; /* what a cudaStream_t and a CUstream point at */
#endif
