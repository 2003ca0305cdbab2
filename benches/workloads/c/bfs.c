// Harmony's BFS workload: breadth-first searches of a graph of 150,000 nodes and 1.9 million edges.
//
// Such a graph needs about 25 MiB. Harmony's Table V gives 2,144 MiB, over 1 KiB for each edge,
// which no usual representation comes near; this program makes no attempt to match it.

#include "graph.h"
#include "workload.h"

enum { NODES = 150000, EDGES = 1900000, SEARCHES = 64, UNREACHED = INT32_MAX };

// Fills in each node's distance from `source`, and returns how many nodes were reached.
static size_t search(const struct graph *graph, uint32_t source, uint32_t *distance) {
    for (size_t node = 0; node < graph->nodes; node++) {
        distance[node] = UNREACHED;
    }
    uint32_t *queue = allocate(graph->nodes, sizeof *queue);
    size_t reached = 0;
    distance[source] = 0;
    queue[reached++] = source;
    for (size_t head = 0; head < reached; head++) {
        uint32_t node = queue[head];
        for (size_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
            uint32_t target = graph->targets[edge];
            if (distance[target] == UNREACHED) {
                distance[target] = distance[node] + 1;
                queue[reached++] = target;
            }
        }
    }
    free(queue);
    return reached;
}

static void check_no_shortcut(const struct graph *graph, const uint32_t *distance) {
    for (size_t node = 0; node < graph->nodes; node++) {
        for (size_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
            require(distance[graph->targets[edge]] <= distance[node] + 1, "a path is not shortest");
        }
    }
}

int main(int argc, char **argv) {
    size_t percent = parse_percent(argc, argv, 1);
    struct graph graph = graph_generate(scaled(NODES, percent), scaled(EDGES, percent));
    uint32_t *distance = allocate(graph.nodes, sizeof *distance);
    struct random random = {2};
    size_t reached = 0;
    for (int i = 0; i < SEARCHES; i++) {
        reached += search(&graph, random_below(&random, graph.nodes), distance);
        check_no_shortcut(&graph, distance);
    }
    printf("bfs: a search reaches %zu of %zu nodes\n", reached / SEARCHES, graph.nodes);
    free(distance);
    graph_free(&graph);
    return 0;
}
