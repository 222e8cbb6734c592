/* The real header, except that each heavy fence says where it is written. */
#include_next "os/fence.h"

#define skua__heavy_fence() model_heavy_fence(MODEL_SITE(heavy_fence, "", seq_cst, relaxed))
