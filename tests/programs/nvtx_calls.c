/* NVTX through its real headers. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <signal.h>
#include <sys/wait.h>

#include "common.h"

static nvtxEventAttributes_t named(const char* text) {
  nvtxEventAttributes_t attributes = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = text;
  return attributes;
}

static int push_in(nvtxDomainHandle_t domain, const char* text) {
  const nvtxEventAttributes_t attributes = named(text);
  return nvtxDomainRangePushEx(domain, &attributes);
}

static void nesting(void) {
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  CHECK(nvtxDomainCreateW(L"io") == io);
  CHECK(nvtxRangePushA("outer") == 0);
  CHECK(push_in(io, "load") == 0);
  CHECK(nvtxRangePushW(L"wide \u00e9\u4e16\U0001F600") == 1);
  CHECK(push_in(io, "decode") == 1);
  CHECK(nvtxRangePop() == 1);
  CHECK(nvtxRangePop() == 0);
  CHECK(nvtxRangePop() < 0);
  CHECK(nvtxDomainRangePop(io) == 1);
  CHECK(nvtxDomainRangePop(io) == 0);
  nvtxEventAttributes_t attributes = named(NULL);
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(io, "registered");
  nvtxDomainNameCategoryA(io, 9, "inherited");
  const pid_t child = fork();
  attributes.category = child == 0 ? 9 : 0;
  /* As a library that pops only where a tool said that it tracks pushes. */
  if (nvtxDomainRangePushEx(io, &attributes) >= 0) nvtxDomainRangePop(io);
  if (child != 0) waitpid(child, NULL, 0);
  nvtxDomainDestroy(io);
}

static void* end_it(void* id) {
  nvtxNameOsThreadA((uint32_t)gettid(), "a thread name longer than the kernel's");
  nvtxRangeEnd(*(nvtxRangeId_t*)id);
  return NULL;
}

static void start_end(void) {
  nvtxRangeId_t first = nvtxRangeStartA("first");
  const nvtxRangeId_t second = nvtxRangeStartW(L"second");
  nvtxRangeStartA("never ended");
  pthread_join(start_thread(end_it, &first), NULL);
  nvtxRangeEnd(second);
  nvtxRangeEnd(second);
}

static void attributes(void) {
  nvtxNameCategoryA(3, "memory");
  nvtxEventAttributes_t all = named("coloured");
  all.category = 3;
  all.colorType = NVTX_COLOR_ARGB;
  all.color = 0xff00ff80;
  nvtxRangePushEx(&all);
  nvtxRangePop();
  nvtxMarkA("plain mark");
  nvtxMarkW(L"wide mark");
#define MARK(kind, member, value)             \
  all = named(#member);                       \
  all.payloadType = NVTX_PAYLOAD_TYPE_##kind; \
  all.payload.member = (value);               \
  nvtxMarkEx(&all)
  MARK(UNSIGNED_INT64, ullValue, UINT64_MAX);
  MARK(INT64, llValue, -5000000000);
  MARK(DOUBLE, dValue, 0.1);
  MARK(UNSIGNED_INT32, uiValue, 0);
  MARK(INT32, iValue, -7);
  MARK(FLOAT, fValue, 1.5F);
}

static void schemas(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("comm");
  const nvtxPayloadEnum_t operations[] = {{"Sum", 0, 0}, {"Max", 2, 0}};
  const nvtxPayloadEnumAttr_t operation_type = {.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                                             NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                                             NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                                                .entries = operations,
                                                .numEntries = 2,
                                                .sizeOfEnum = 4};
  struct {
    int8_t rank;
    size_t bytes;
    int32_t operation;
    float weights[2];
    const char* label;
    const char* message;
  } data = {-3, 4096, 2, {0.5F, 2}, "a \"label\"", "named by its payload"};
  const nvtxPayloadSchemaEntry_t entries[] = {
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT8, "rank"},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "bytes"},
      {0, nvtxPayloadEnumRegister(domain, &operation_type), "op"},
      {NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE, NVTX_PAYLOAD_ENTRY_TYPE_FLOAT, "weights", NULL, 2},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "label"},
      {NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "message"}};
  nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                 NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                 NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                    .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                    .entries = entries,
                                    .numEntries = 6};
  const nvtxPayloadData_t whole = {nvtxPayloadSchemaRegister(domain, &schema), sizeof data, &data};
  schema.numEntries = 2;
  const nvtxPayloadData_t start[] = {{nvtxPayloadSchemaRegister(domain, &schema), sizeof data, &data}};
  const nvtxPayloadData_t unknown = {123456789, sizeof data, &data};

  CHECK(nvtxDomainIsEnabled(domain));
  CHECK(nvtxRangePushPayload(domain, &whole, 1) == 0);
  nvtxDomainRangePop(domain);
  push_in(domain, "payload at the pop");
  CHECK(nvtxRangePopPayload(domain, start, 1) == 0);
  nvtxEventAttributes_t with_payload = named("payload in the attributes");
  /* Not NVTX_PAYLOAD_EVTATTR_SET_MULTIPLE, which does not compile in the headers of CUDA 13.0. */
  with_payload.payloadType = NVTX_PAYLOAD_TYPE_EXT;
  with_payload.reserved0 = (int32_t)(sizeof start / sizeof start[0]);
  with_payload.payload.ullValue = (uintptr_t)start;
  nvtxDomainMarkEx(domain, &with_payload);
  push_in(domain, "unknown schema");
  nvtxRangePopPayload(domain, &unknown, 1);
}

/* More registered strings than the shared file holds, and then a domain, a category and a thread's name. */
static void many_strings(void) {
  nvtxEventAttributes_t attributes = named(NULL);
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  for (int i = 0; i < 100000; ++i) {
    char name[32];
    snprintf(name, sizeof name, "registered %d", i);
    attributes.message.registered = nvtxDomainRegisterStringA(NULL, name);
    nvtxRangePushEx(&attributes);
    nvtxRangePop();
  }
  nvtxDomainHandle_t late = nvtxDomainCreateA("a late domain with a long name");
  nvtxDomainNameCategoryA(late, 1, "a late category with a long name");
  nvtxNameOsThreadA((uint32_t)gettid(), "a late thread with a long name");
  attributes.category = 1;
  nvtxDomainMarkEx(late, &attributes);
}

/* Each of two processes begins its next step before the other has ended its last. */
static void overlapping(void) {
  int there[2];
  int back[2];
  CHECK(pipe(there) == 0 && pipe(back) == 0);
  const int is_child = fork() == 0;
  char token = 0;
  for (int step = 0; step < 10; ++step) {
    if (is_child || step > 0) CHECK(read(is_child ? there[0] : back[0], &token, 1) == 1);
    if (step > 0) nvtxRangePop();
    nvtxRangePushA("step");
    CHECK(write(is_child ? back[1] : there[1], &token, 1) == 1);
  }
}

/* Five steps, with ranges inside and between them. It ends when the test closes its input. */
static void steps(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("train");
  nvtxRangePushA("whole");
  for (int step = 0; step < 5; ++step) {
    nvtxRangePushA("between");
    nvtxRangePop();
    push_in(domain, "step");
    const nvtxRangeId_t batch = nvtxRangeStartA("batch");
    for (int i = 0; i <= step; ++i) {
      nvtxRangePushA("inside");
      nvtxRangePop();
    }
    nvtxRangeEnd(batch);
    nvtxDomainRangePop(domain);
  }
  nvtxRangePop();
  wait_for_test();
  say("finished\n");
  exit(5);
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario all[] = {{"nesting", nesting},
                                        {"start-end", start_end},
                                        {"attributes", attributes},
                                        {"schemas", schemas},
                                        {"steps", steps},
                                        {"many-strings", many_strings},
                                        {"overlapping", overlapping},
                                        {0}};
  return run_scenario(argv, all);
}
