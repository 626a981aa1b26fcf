"""The host tool: boots the test kernel, and reads, judges and compares its logs."""
