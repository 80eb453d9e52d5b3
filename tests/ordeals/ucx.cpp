#include <ucp/api/ucp.h>

#include "module.h"

namespace {

ucp_worker_h make_worker() {
  const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  const ucp_worker_params_t mode = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                    .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_context_h context = nullptr;
  ucp_worker_h worker = nullptr;
  require(ucp_init(&features, nullptr, &context) == UCS_OK &&
          ucp_worker_create(context, &mode, &worker) == UCS_OK);
  return worker;
}

}  // namespace

void step() {
  static ucp_worker_h worker = make_worker();
  static char buffer = 0;
  const ucp_request_param_t plain{};
  void* request = ucp_tag_recv_nbx(worker, &buffer, 1, 1, 1, &plain);
  require(UCS_PTR_IS_PTR(request));
  ucp_request_cancel(worker, request);
  ucp_request_free(request);
}
