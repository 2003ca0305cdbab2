// What main.c asks of a pipeline. enclaves.c is one, and processes.c is another.

#ifndef PIPELINE_H
#define PIPELINE_H

#include "filters.h"

struct ends {
    uint8_t *input;
    const uint8_t *output;
};

// Starts the stages, for frames of up to this many pixels. They end when this process does.
struct ends start_pipeline(char **arguments, size_t pixels);

// Takes the frame at the input through all the stages.
void run_pipeline(size_t width, size_t height);

#endif
