/*
 * The part of QEMU's plugin interface that is used here. Debian 12 ships no header for it, and the
 * plugin must fit whichever QEMU loads it. One build fits versions 1 (up to QEMU 8.2), 2 (9.0) and
 * 3 to 6 (up to 11.0). No function marks version 7, so it has a build of its own, with API_7.
 */
#pragma once

#include "lib/types.h"

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak))

#define CALLBACK_READS_NO_REGISTERS 0
#define LOADS_AND_STORES	    3

struct qemu_block;
struct qemu_instruction;

/*
 * Before version 7, hooks get the plugin's id first. Since then, they get its pointer `data` last.
 */
#ifdef API_7
#define NOTICE_PARAMETERS	      void *unused
#define TRANSLATION_PARAMETERS(block) struct qemu_block *block, void *unused
#else
#define NOTICE_PARAMETERS	      uint64_t unused
#define TRANSLATION_PARAMETERS(block) uint64_t unused, struct qemu_block *block
#endif

typedef void qemu_notice(NOTICE_PARAMETERS);
typedef void qemu_translation_hook(TRANSLATION_PARAMETERS(block));
typedef void qemu_execution_hook(unsigned cpu, void *data);
typedef void qemu_access_hook(unsigned cpu, uint32_t word, uint64_t address, void *data);

EXPORTED extern int qemu_plugin_version;
EXPORTED int qemu_plugin_install(uint64_t id, const void *information, int argc, char **argv);

/* Before version 7 these three have no `data`, and ignore it. */
void qemu_plugin_register_flush_cb(uint64_t id, qemu_notice *flushed, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, qemu_translation_hook *hook, void *data);
/* Drops all translations and all of this plugin's hooks, soon, and then calls `done`. */
void qemu_plugin_reset(uint64_t id, qemu_notice *done, void *data);

void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block, qemu_execution_hook *hook,
					  int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *instruction,
					    qemu_execution_hook *hook, int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_instruction *instruction, qemu_access_hook *hook,
				      int flags, int directions, void *data);

/* These read the word in which QEMU describes an access. */
unsigned qemu_plugin_mem_size_shift(uint32_t word);
bool qemu_plugin_mem_is_store(uint32_t word);

size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
uint8_t *qemu_plugin_insn_haddr(const struct qemu_instruction *instruction);
/*
 * Before version 3, this returns the bytes and takes only `instruction`. Since then, it copies
 * them.
 */
const uint8_t *qemu_plugin_insn_data(const struct qemu_instruction *instruction, void *to,
				     size_t size);

/* These are never called: whether QEMU has them tells its version. */
OPTIONAL void qemu_plugin_num_vcpus(void);		       /* from version 2 */
OPTIONAL void qemu_plugin_register_vcpu_tb_exec_cond_cb(void); /* from version 3 */
