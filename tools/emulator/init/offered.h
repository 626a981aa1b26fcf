#pragma once

/* Sets Linux's PMUs up for a user's command, and tells the emulator that the command begins. */
void offer_modelled_events(void);
