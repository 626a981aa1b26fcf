"""Booting the kernel in QEMU.

A command calls request.add_arguments(parser), then session.boot(request.from_arguments(args)).
"""
