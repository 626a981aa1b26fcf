/* The numbers and layouts are those of Xen's public headers: xen.h, hvm/params.h, io/console.h. */
#include "kernel/xen_console.h"

#include "arch/x86/cpu.h"
#include "arch/x86/memory.h"
#include "arch/x86/time.h"
#include "lib/string.h"
#include "pmu/identity.h"

#define HYPERVISOR_EVENT_CHANNEL_OP 32
#define EVTCHNOP_SEND		    4
#define HYPERVISOR_HVM_OP	    34
#define HVMOP_GET_PARAM		    1
#define HVM_PARAM_CONSOLE_PFN	    17
#define HVM_PARAM_CONSOLE_EVTCHN    18
#define DOMID_SELF		    0x7ff0

#define STALL_LIMIT_US 10000000

static volatile struct {
	char in[1024];
	char out[2048];
	uint32_t in_consumed, in_produced;
	uint32_t out_consumed, out_produced;
} *ring;
static uint32_t event_channel;
static bool uses_vmmcall;

static int64_t hypercall(uint64_t number, uint64_t operation, void *argument)
{
	if (uses_vmmcall)
		__asm__ volatile("vmmcall"
				 : "+a"(number), "+D"(operation), "+S"(argument)::"memory");
	else
		__asm__ volatile("vmcall"
				 : "+a"(number), "+D"(operation), "+S"(argument)::"memory");
	return (int64_t)number;
}

/* Returns 0 for a parameter that Xen refuses or has not set. */
static uint64_t hvm_parameter(uint32_t index)
{
	struct {
		uint16_t domain, padding;
		uint32_t index;
		uint64_t value;
	} request = {.domain = DOMID_SELF, .index = index};

	return hypercall(HYPERVISOR_HVM_OP, HVMOP_GET_PARAM, &request) ? 0 : request.value;
}

bool xen_console_open(void)
{
	struct identity cpu = identity_decode(cpuid_unchecked);

	if (strcmp(cpu.hypervisor, "xen") != 0)
		return false;
	uses_vmmcall = cpu.vendor == VENDOR_AMD;
	event_channel = (uint32_t)hvm_parameter(HVM_PARAM_CONSOLE_EVTCHN);

	uint64_t page = hvm_parameter(HVM_PARAM_CONSOLE_PFN);

	if (page && event_channel)
		ring = (volatile void *)memory_map(page * PAGE_SIZE, PAGE_SIZE);
	return ring;
}

/* Tells dom0 of what is in the ring, and waits until at most `most_left` characters of it are. */
static void hand_to_dom0(uint32_t most_left)
{
	uint64_t deadline = deadline_in_us(STALL_LIMIT_US);

	hypercall(HYPERVISOR_EVENT_CHANNEL_OP, EVTCHNOP_SEND, &event_channel);
	while (ring && ring->out_produced - ring->out_consumed > most_left) {
		if (deadline_passed(deadline))
			ring = NULL;
		cpu_pause();
	}
}

void xen_console_put(char character)
{
	if (!ring)
		return;
	ring->out[ring->out_produced % sizeof(ring->out)] = character;
	ring->out_produced++;
	if (character == '\n' || ring->out_produced - ring->out_consumed == sizeof(ring->out))
		hand_to_dom0(sizeof(ring->out) - 1);
}

void xen_console_drain(void)
{
	if (ring)
		hand_to_dom0(0);
}
