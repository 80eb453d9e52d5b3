#define INITGUID
#define NOMINMAX
#define CINTERFACE
#include <vkd3d_utils.h>

#include "module.h"

void step() {
  static ID3D12Device* device = nullptr;
  require(device != nullptr || D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device,
                                                 reinterpret_cast<void**>(&device)) == S_OK);
  require(device->lpVtbl->GetNodeCount(device) == 1);
}
