// Harmony's PageRank workload: power iteration over 5,000 nodes and 12.5 million edges.
//
// The paper gives this input but no results, so there is no peak to compare with.

#include <math.h>

#include "graph.h"
#include "workload.h"

enum { NODES = 5000, EDGES = 12500000, ITERATIONS = 100 };
static const double DAMPING = 0.85;
static const double TOLERANCE = 1e-6;

// Moves the ranks one step on, and returns how far they moved.
static double iterate(const struct graph *graph, double *rank) {
    double *received = allocate_zeroed(graph->nodes, sizeof *received);
    for (size_t node = 0; node < graph->nodes; node++) {
        size_t first = graph->first[node];
        size_t end = graph->first[node + 1];
        double share = rank[node] / (double)(end - first);
        for (size_t edge = first; edge < end; edge++) {
            received[graph->targets[edge]] += share;
        }
    }
    double moved = 0;
    for (size_t node = 0; node < graph->nodes; node++) {
        double next = ((1 - DAMPING) / (double)graph->nodes) + (DAMPING * received[node]);
        moved += fabs(next - rank[node]);
        rank[node] = next;
    }
    free(received);
    return moved;
}

int main(int argc, char **argv) {
    size_t percent = parse_percent(argc, argv, 1);
    struct graph graph = graph_generate(scaled(NODES, percent), scaled(EDGES, percent));
    double *rank = allocate(graph.nodes, sizeof *rank);
    for (size_t node = 0; node < graph.nodes; node++) {
        rank[node] = 1 / (double)graph.nodes;
    }
    double moved = 0;
    for (int i = 0; i < ITERATIONS; i++) {
        moved = iterate(&graph, rank);
    }

    double total = 0;
    double best = 0;
    for (size_t node = 0; node < graph.nodes; node++) {
        total += rank[node];
        best = fmax(best, rank[node]);
    }
    require(moved < TOLERANCE, "the ranks did not converge");
    require(fabs(total - 1) < TOLERANCE, "the ranks do not add up to one");
    printf("pagerank: the best of %zu pages has rank %.5f\n", graph.nodes, best);
    free(rank);
    graph_free(&graph);
    return 0;
}
