/* Uses Vulkan in each of the ways that a profiler must follow. */
#include "vulkan_setup.h"

static const VkCommandBufferUsageFlags simultaneous = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
static const struct point nothing = {0};

static void step(long number) {
  (void)number;
  VkCommandBuffer both[] = {begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, "first"), begin(0, "second")};
  push(both[0], "outer");
  push(both[0], "inner");
  dispatch(both[0], 1024);
  pop(both[0]);
  OK(vkEndCommandBuffer(both[0]));
  dispatch(both[1], 256);
  pop(both[1]);
  OK(vkEndCommandBuffer(both[1]));
  OK(submit(queues[0], 2, both, fence));
  wait_for_fence();
  vkFreeCommandBuffers(device, pool, 2, both);
}

static void leave_work_in_flight(void) {
  submit_between(queues[0], (struct point){create_semaphore(VK_SEMAPHORE_TYPE_TIMELINE), 1},
                 record(0, "never"), nothing);
}

static void finish(void) {
  OK(vkDeviceWaitIdle(device));
  print_result();
  tear_down();
}

/* Nothing can run until the end, so a profiler that waited for a result would hang. */
static void reused(void) {
  set_up();
  VkCommandBuffer again = record(0, "again");
  for (int i = 0; i < 5; ++i) {
    OK(submit(queues[0], 1, &again, fence));
    wait_for_fence();
  }
  const struct point gate = {create_semaphore(VK_SEMAPHORE_TYPE_TIMELINE), 1};
  VkCommandBuffer many = begin(simultaneous, "in flight");
  for (int i = 0; i < 20; ++i) {
    push(many, "part");
    dispatch(many, 8);
    pop(many);
  }
  OK(vkEndCommandBuffer(many));
  submit_between(queues[0], gate, many, nothing);
  for (int i = 0; i < 4; ++i) OK(submit(queues[0], 1, &many, VK_NULL_HANDLE));
  OK(submit(queues[0], 3, (VkCommandBuffer[]){many, again, many}, fence));
  CHECK(vkGetFenceStatus(device, fence) == VK_NOT_READY);
  signal_from_host(gate);
  wait_for_fence();
  vkDestroySemaphore(device, gate.semaphore, NULL);
  finish();
}

static VkCommandBuffer record_secondary(VkCommandBufferUsageFlags usage, const char* text,
                                        const char* label) {
  VkCommandBuffer commands = begin_with(VK_COMMAND_BUFFER_LEVEL_SECONDARY, usage, NULL, text);
  push(commands, label);
  dispatch(commands, 64);
  pop(commands);
  OK(vkEndCommandBuffer(commands));
  return commands;
}

static void secondaries(void) {
  set_up();
  VkCommandBuffer once = record_secondary(0, "once", "in once");
  VkCommandBuffer twice = record_secondary(simultaneous, "twice", "in twice");
  VkCommandBuffer primary = begin(0, "primary");
  push(primary, "around");
  vkCmdExecuteCommands(primary, 3, (VkCommandBuffer[]){twice, once, twice});
  pop(primary);
  OK(vkEndCommandBuffer(primary));
  for (int i = 0; i < 3; ++i) {
    OK(submit(queues[0], 1, &primary, fence));
    wait_for_fence();
  }
  finish();
}

static void begin_pass(VkCommandBuffer commands, VkRenderingFlags flags, uint32_t views) {
  vkCmdBeginRendering(
      commands,
      &(VkRenderingInfo){VK_STRUCTURE_TYPE_RENDERING_INFO, NULL, flags, {{0, 0}, {16, 16}}, 1, views});
}

/* Most of these allow no timestamp. */
static void passes(void) {
  set_up();
  const VkCommandBufferInheritanceRenderingInfo inherited = {
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO,
      .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
  VkCommandBuffer inner = begin_with(VK_COMMAND_BUFFER_LEVEL_SECONDARY,
                                     VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, &inherited, "inner");
  VkQueryPool queries;
  OK(vkCreateQueryPool(device,
                       &(VkQueryPoolCreateInfo){VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, NULL, 0,
                                                VK_QUERY_TYPE_TIMESTAMP, 1, 0},
                       NULL, &queries));
  push(inner, "in secondary");
  vkCmdWriteTimestamp(inner, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, queries, 0);
  pop(inner);
  OK(vkEndCommandBuffer(inner));
  VkCommandBuffer all[] = {begin(0, "passes"), begin(0, "suspends"), begin(0, "resumes"), record(0, "after")};
  for (uint32_t views = 0; views <= 3; views += 3) {
    begin_pass(all[0], 0, views);
    push(all[0], views == 0 ? "one view" : "two views");
    pop(all[0]);
    vkCmdEndRendering(all[0]);
  }
  vkCmdResetQueryPool(all[0], queries, 0, 1);
  push(all[0], "around secondary");
  begin_pass(all[0], VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT, 0);
  vkCmdExecuteCommands(all[0], 1, &inner);
  vkCmdEndRendering(all[0]);
  pop(all[0]);
  begin_pass(all[1], VK_RENDERING_SUSPENDING_BIT, 0);
  vkCmdEndRendering(all[1]);
  begin_pass(all[2], VK_RENDERING_RESUMING_BIT, 0);
  vkCmdEndRendering(all[2]);
  for (int i = 0; i < 3; ++i) OK(vkEndCommandBuffer(all[i]));
  for (int i = 0; i < 2; ++i) {
    OK(submit(queues[0], COUNT(all), all, fence));
    wait_for_fence();
    uint64_t time = 0;
    OK(vkGetQueryPoolResults(device, queries, 0, 1, sizeof time, &time, sizeof time, VK_QUERY_RESULT_64_BIT));
  }
  vkDestroyQueryPool(device, queries, NULL);
  finish();
}

/* With one queue, each wait comes after its signal. With more, the first comes before. */
static void linked(void) {
  set_up();
  VkQueue last = queues[queue_count - 1];
  name(VK_OBJECT_TYPE_QUEUE, queues[0], "main queue");
  name(VK_OBJECT_TYPE_FENCE, fence, "frame done");
  VkSemaphore timeline = create_semaphore(VK_SEMAPHORE_TYPE_TIMELINE);
  const struct point binary = {create_semaphore(VK_SEMAPHORE_TYPE_BINARY), 0};
  VkCommandBuffer consumer = record(0, "consumer");
  if (queue_count > 1) submit_between(last, (struct point){timeline, 2}, consumer, binary);
  EXTENSION(vkQueueBeginDebugUtilsLabelEXT)(
      queues[0], &(VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, NULL, "on the queue"});
  submit_between(queues[0], (struct point){timeline, 1}, record(0, "producer"), (struct point){timeline, 3});
  EXTENSION(vkQueueEndDebugUtilsLabelEXT)(queues[0]);
  if (queue_count == 1) submit_between(last, (struct point){timeline, 2}, consumer, binary);
  signal_from_host((struct point){timeline, 1});
  name(VK_OBJECT_TYPE_PIPELINE, pipeline, "mix");
  submit_between(queues[0], binary, record(0, NULL), (struct point){timeline, 4});
  OK(vkWaitSemaphores(
      device,
      &(VkSemaphoreWaitInfo){VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &timeline, &(uint64_t){4}},
      UINT64_MAX));
  OK(submit(queues[0], 1, (VkCommandBuffer[]){record(0, "fenced")}, fence));
  wait_for_fence();
  OK(vkDeviceWaitIdle(device));
  vkDestroySemaphore(device, timeline, NULL);
  vkDestroySemaphore(device, binary.semaphore, NULL);
  finish();
}

static void two_devices(void) {
  set_up();
  step(0);
  VkDevice first = device;
  VkQueue first_queue = queues[0];
  VkCommandBuffer of_first = record(0, "of the first");
  set_up();
  step(1);
  OK(submit(first_queue, 1, &of_first, VK_NULL_HANDLE));
  OK(vkDeviceWaitIdle(first));
  finish();
}

/* The rest are for the stand-in. */
static void on_two_queues(void) {
  set_up();
  const struct point gate = {create_semaphore(VK_SEMAPHORE_TYPE_TIMELINE), 1};
  VkCommandBuffer shared = record(simultaneous, "shared");
  OK(submit(queues[0], 1, &shared, fence));
  wait_for_fence();
  for (int i = 0; i < 2; ++i) submit_between(queues[i], gate, shared, nothing);
  signal_from_host(gate);
  finish();
}

static void losing(void) {
  set_up();
  for (;;) {
    VkCommandBuffer commands = record(0, "work");
    if (submit(queues[0], 1, &commands, fence) == VK_ERROR_DEVICE_LOST ||
        vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX) == VK_ERROR_DEVICE_LOST) {
      break;
    }
    OK(vkResetFences(device, 1, &fence));
  }
  say("lost\n");
  tear_down();
}

static void unknown(void) {
  set_up();
  typedef double (*Sum)(VkDevice, int, int, int, int, int, int, int, double);
  const Sum sum = (Sum)vkGetDeviceProcAddr(device, "vkSumOfTheFutureEXT");
  CHECK(sum != NULL && sum(device, 1, 2, 3, 4, 5, 6, 7, 0.5) == 28.5);
  CHECK(vkGetDeviceProcAddr(device, "vkNoSuchFunction") == NULL);
  CHECK(vkGetDeviceProcAddr(device, "vkGetCalibratedTimestampsEXT") == NULL);
  finish();
}

/* Arguments: how many. Every 50th from the 30th on is slow, by turns on the host and on the device. */
static void frames(void) {
  set_up();
  VkSwapchainKHR swapchain = (VkSwapchainKHR)&swapchain;
  const PFN_vkQueuePresentKHR present =
      (PFN_vkQueuePresentKHR)vkGetDeviceProcAddr(device, "vkQueuePresentKHR");
  for (long number = 0; number < number_argument(0); ++number) {
    const int is_slow = number % 50 == 30 && !is_argument(1, "evenly");
    if (is_slow && number % 100 == 30) {
      TIMELOOM_SCOPE("load a texture");
      sleep_ms(400);
    }
    VkCommandBuffer commands = begin(0, "scene");
    push(commands, "pass");
    dispatch(commands, is_slow && number % 100 == 80 ? 600000 : is_argument(1, "evenly") ? 0 : 2000);
    pop(commands);
    OK(vkEndCommandBuffer(commands));
    OK(submit(queues[0], 1, &commands, fence));
    wait_for_fence();
    OK(present(queues[0], &(VkPresentInfoKHR){VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, NULL, 0, NULL, 1,
                                              &swapchain, &(uint32_t){0}, NULL}));
    vkFreeCommandBuffers(device, pool, 1, &commands);
  }
  finish();
}

int main(int argc, char** argv) {
  (void)argc;
  const struct scenario scenarios[] = {{"steps", steps},
                                       {"reused", reused},
                                       {"secondaries", secondaries},
                                       {"passes", passes},
                                       {"linked", linked},
                                       {"two_devices", two_devices},
                                       {"on_two_queues", on_two_queues},
                                       {"losing", losing},
                                       {"destroying", tearing_down_early},
                                       {"unknown", unknown},
                                       {"frames", frames},
                                       {NULL, NULL}};
  return run_scenario(argv, scenarios);
}
