#include "analysis/solver.h"

namespace ringfort {

namespace {

/// The most objects that one node tells apart.
constexpr size_t mostObjects = 96;

} // namespace

Solver::Solver() : nodes(2) {
    nodes[outside].escaped = true;
    nodes[outside].objects = {outside};
    nodes[outside].fresh = {outside};
    enqueue(outside);
}

Solver::Node Solver::node() {
    nodes.emplace_back();
    return nodes.size() - 1;
}

void Solver::enqueue(Node node) {
    if (!std::exchange(nodes[node].queued, true)) {
        queue.push_back(node);
    }
}

void Solver::escape(Object object) {
    if (!std::exchange(nodes[object].escaped, true)) {
        escaping.push_back(object);
    }
}

void Solver::point(Node node, Object object) {
    if (node == outside) {
        escape(object);
    }
    if (nodes[object].escaped) {
        object = outside;
    }
    State &state = nodes[node];
    auto *position = lower_bound(state.objects, object);
    if (node == nothing || (position != state.objects.end() && *position == object)) {
        return;
    }
    state.objects.insert(position, object);
    state.fresh.push_back(object);
    enqueue(node);
    if (state.objects.size() > mostObjects) {
        shrink(node);
    }
}

void Solver::shrink(Node node) {
    SmallVectorImpl<Object> &objects = nodes[node].objects;
    erase_if(objects, [&](Object object) { return nodes[object].escaped; });
    if (objects.size() >= mostObjects / 2) {
        for (const Object object : objects) {
            escape(object);
        }
        objects.clear();
    }
    point(node, outside);
}

void Solver::place(Node node, Places places) {
    if (node != nothing && (places & ~nodes[node].places) != 0) {
        nodes[node].places |= places;
        enqueue(node);
    }
}

void Solver::copy(Node to, Node from) {
    if (to == nothing || from == nothing || to == from || !edges.insert({to, from}).second) {
        return;
    }
    nodes[from].copies.push_back(to);
    place(to, nodes[from].places);
    for (const Object object : nodes[from].objects) {
        point(to, object);
    }
}

void Solver::load(Node to, Node pointer) {
    if (to == nothing || pointer == nothing) {
        return;
    }
    nodes[pointer].loads.push_back(to);
    for (const Object object : to_vector(nodes[pointer].objects)) {
        copy(to, object);
    }
}

void Solver::store(Node pointer, Node from) {
    if (from == nothing || pointer == nothing) {
        return;
    }
    nodes[pointer].stores.push_back(from);
    for (const Object object : to_vector(nodes[pointer].objects)) {
        copy(object, from);
    }
}

void Solver::watch(Node node, unsigned id) {
    State &state = nodes[node];
    state.watchers.push_back(id);
    state.fresh = state.objects;
    enqueue(node);
}

void Solver::visit(Node node, Client &client) {
    State &state = nodes[node];
    state.queued = false;
    SmallVector<Object> fresh;
    for (const Object object : std::exchange(state.fresh, {})) {
        fresh.push_back(nodes[object].escaped ? outside : object);
    }
    sort(fresh);
    fresh.erase(std::unique(fresh.begin(), fresh.end()), fresh.end());

    for (const Node to : state.copies) {
        place(to, state.places);
        for (const Object object : fresh) {
            point(to, object);
        }
    }
    for (const Object object : fresh) {
        for (const Node to : state.loads) {
            copy(to, object);
        }
        for (const Node from : state.stores) {
            copy(object, from);
        }
        for (const unsigned id : to_vector(state.watchers)) {
            client.found(id, object);
        }
    }
}

void Solver::solve(Client &client) {
    while (!queue.empty() || !escaping.empty()) {
        if (!escaping.empty()) {
            const Object object = escaping.pop_back_val();
            copy(outside, object);
            copy(object, outside);
            client.escaped(object);
        } else {
            const Node next = queue.front();
            queue.pop_front();
            visit(next, client);
        }
    }
    findPathsToStores();
}

void Solver::findPathsToStores() {
    std::vector<SmallVector<Node, 0>> pointers(nodes.size());
    SmallVector<Object> pending;
    for (const auto &[node, state] : enumerate(nodes)) {
        for (const Object object : state.objects) {
            pointers[object].push_back(node);
        }
        if (inStore(state.places)) {
            pending.push_back(node);
        }
    }
    while (!pending.empty()) {
        for (const Node pointer : std::exchange(pointers[pending.pop_back_val()], {})) {
            if (!std::exchange(nodes[pointer].leadsToStore, true)) {
                pending.push_back(pointer);
            }
        }
    }
}

} // namespace ringfort
