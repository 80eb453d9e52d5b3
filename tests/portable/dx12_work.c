/* Uses Direct3D 12 on vkd3d. */
#define COBJMACROS
#define INITGUID
#include <vkd3d_utils.h>
#include <wchar.h>

#include "steps.h"

#define OK(call) CHECK((call) == S_OK)

enum { data_bytes = 1 << 20 };

static ID3D12Device* device;
static ID3D12CommandQueue* queue;
static ID3D12CommandAllocator* allocator;
static ID3D12GraphicsCommandList* lists[2];
static ID3D12Fence* fence;
static ID3D12Resource *from, *to;
static HANDLE event;

static ID3D12Resource* create_buffer(D3D12_HEAP_TYPE heap, D3D12_RESOURCE_STATES state) {
  const D3D12_RESOURCE_DESC shape = {
      D3D12_RESOURCE_DIMENSION_BUFFER, 0, data_bytes, 1, 1, 1, DXGI_FORMAT_UNKNOWN, {1, 0},
      D3D12_TEXTURE_LAYOUT_ROW_MAJOR,  0};
  ID3D12Resource* made = NULL;
  OK(ID3D12Device_CreateCommittedResource(device, &(D3D12_HEAP_PROPERTIES){heap}, 0, &shape, state, NULL,
                                          &IID_ID3D12Resource, (void**)&made));
  void* data = NULL;
  OK(ID3D12Resource_Map(made, 0, NULL, &data));
  for (size_t i = 0; i < data_bytes; ++i) {
    ((char*)data)[i] = (char)(heap == D3D12_HEAP_TYPE_UPLOAD ? i * 31 % 251 : 0);
  }
  ID3D12Resource_Unmap(made, 0, NULL);
  return made;
}

static void set_up(void) {
  if (D3D12CreateDevice(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void**)&device) != S_OK) {
    say("no device\n");
    _exit(77);
  }
  const D3D12_COMMAND_LIST_TYPE direct = D3D12_COMMAND_LIST_TYPE_DIRECT;
  OK(ID3D12Device_CreateCommandQueue(device, &(D3D12_COMMAND_QUEUE_DESC){direct}, &IID_ID3D12CommandQueue,
                                     (void**)&queue));
  OK(ID3D12CommandQueue_SetName(queue, L"direct \u00e9\u20ac\U0001F600"));
  OK(ID3D12Device_CreateCommandAllocator(device, direct, &IID_ID3D12CommandAllocator, (void**)&allocator));
  for (int i = 0; i < 2; ++i) {
    OK(ID3D12Device_CreateCommandList(device, 0, direct, allocator, NULL, &IID_ID3D12GraphicsCommandList,
                                      (void**)&lists[i]));
    OK(ID3D12GraphicsCommandList_SetName(lists[i], i == 0 ? L"first" : L"second"));
    OK(ID3D12GraphicsCommandList_Close(lists[i]));
  }
  OK(ID3D12Device_CreateFence(device, 0, 0, &IID_ID3D12Fence, (void**)&fence));
  from = create_buffer(D3D12_HEAP_TYPE_UPLOAD, D3D12_RESOURCE_STATE_GENERIC_READ);
  to = create_buffer(D3D12_HEAP_TYPE_READBACK, D3D12_RESOURCE_STATE_COPY_DEST);
  event = vkd3d_create_event();
}

static void tear_down(void) {
  IUnknown* all[] = {(IUnknown*)lists[0], (IUnknown*)lists[1], (IUnknown*)allocator, (IUnknown*)from,
                     (IUnknown*)to,       (IUnknown*)fence,    (IUnknown*)queue,     (IUnknown*)device};
  for (size_t i = 0; i < COUNT(all); ++i) CHECK(IUnknown_Release(all[i]) == 0);
  vkd3d_destroy_event(event);
}

static void record(long number) {
  /* As PIX writes it: the event, its colour, a word that says that the text is narrow, and the text. */
  uint64_t inner[4] = {2 << 10, 0xff00ff00, (uint64_t)1 << 54 | (uint64_t)8 << 55};
  memcpy(&inner[3], "inner", sizeof "inner");
  OK(ID3D12CommandAllocator_Reset(allocator));
  for (int i = 0; i < 2; ++i) {
    OK(ID3D12GraphicsCommandList_Reset(lists[i], allocator, NULL));
    if (i == 0) ID3D12GraphicsCommandList_BeginEvent(lists[i], 0, L"outer", sizeof L"outer");
    if (i == 0) ID3D12GraphicsCommandList_BeginEvent(lists[i], 2, inner, sizeof inner);
    ID3D12GraphicsCommandList_CopyBufferRegion(lists[i], to, i * data_bytes / 2, from, number % 1000,
                                               data_bytes / 2);
    ID3D12GraphicsCommandList_EndEvent(lists[i]);
    OK(ID3D12GraphicsCommandList_Close(lists[i]));
  }
}

static void step(long number) {
  record(number);
  if (number == 0) ID3D12CommandQueue_BeginEvent(queue, 1, "on the queue", sizeof "on the queue");
  ID3D12CommandQueue_ExecuteCommandLists(queue, 2, (ID3D12CommandList**)lists);
  if (number == 0) ID3D12CommandQueue_EndEvent(queue);
  OK(ID3D12CommandQueue_Signal(queue, fence, number + 1));
  OK(ID3D12Fence_SetEventOnCompletion(fence, number + 1, event));
  CHECK(vkd3d_wait_event(event, VKD3D_INFINITE) == VKD3D_WAIT_OBJECT_0);
}

static void leave_work_in_flight(void) {
  record(0);
  ID3D12CommandQueue_ExecuteCommandLists(queue, 2, (ID3D12CommandList**)lists);
}

static void print_result(void) {
  void* data = NULL;
  OK(ID3D12Resource_Map(to, 0, NULL, &data));
  print_checksum(data, data_bytes);
  ID3D12Resource_Unmap(to, 0, NULL);
}

int main(int argc, char** argv) {
  (void)argc;
  return run_scenario(argv, (struct scenario[]){{"steps", steps}, {NULL, NULL}});
}
