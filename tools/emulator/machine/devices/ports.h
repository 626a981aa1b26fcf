/* These ports exist with and without the devices of pc.h. */
#pragma once

#define PORT_KEYBOARD_COMMAND 0x64
#define PORT_COM1	      0x3f8
