// A random directed graph that looks like a web crawl, in compressed sparse rows.

#ifndef RINGFORT_GRAPH_H
#define RINGFORT_GRAPH_H

#include "workload.h"

// The links of node `n` are `targets[first[n]]` up to `targets[first[n + 1]]`, exclusive.
struct graph {
    size_t nodes;
    size_t *first;
    uint32_t *targets;
};

struct link {
    uint32_t source;
    uint32_t target;
};

// Half of the links copy the target of an earlier link, so popular pages grow more popular.
// The first `nodes` links start at one node each, so that no node is a dead end.
static inline struct link *crawl(size_t nodes, size_t edges) {
    struct random random = {1};
    struct link *links = allocate(edges, sizeof *links);
    for (size_t i = 0; i < edges; i++) {
        bool copies = i > 0 && random_below(&random, 2) == 0;
        links[i].source = i < nodes ? (uint32_t)i : random_below(&random, nodes);
        links[i].target =
            copies ? links[random_below(&random, i)].target : random_below(&random, nodes);
    }
    return links;
}

static inline struct graph graph_generate(size_t nodes, size_t edges) {
    struct link *links = crawl(nodes, edges);
    struct graph graph = {
        .nodes = nodes,
        .first = allocate_zeroed(nodes + 1, sizeof *graph.first),
        .targets = allocate(edges, sizeof *graph.targets),
    };
    // A counting sort: `first` holds each row's end, then moves back as the row fills.
    for (size_t i = 0; i < edges; i++) {
        graph.first[links[i].source]++;
    }
    for (size_t node = 0; node < nodes; node++) {
        graph.first[node + 1] += graph.first[node];
    }
    for (size_t i = 0; i < edges; i++) {
        graph.targets[--graph.first[links[i].source]] = links[i].target;
    }
    free(links);
    return graph;
}

static inline void graph_free(struct graph *graph) {
    free(graph->first);
    free(graph->targets);
}

#endif
