// An inclusion-based (Andersen) solver that knows nothing of LLVM's instructions.
//
// A node holds the objects that it may point to and, apart from them, the places that those are in.
// An object that unknown code can reach has *escaped*: it may hold whatever any other escaped
// object holds, so all of them are one object, `outside`. A node that collects too many objects
// lets them escape too. That is sound, keeps every set small, and costs little, because places
// still travel only along real flows: two objects can share a fate without sharing a store.
#pragma once

#include "program.h"

namespace ringfort {

class Solver {
  public:
    using Node = uint32_t;
    /// An object is named by the node for what it holds.
    using Object = Node;

    /// Points nowhere, and forgets what is put in it.
    static constexpr Node nothing = 0;
    static constexpr Object outside = 1;

    /// What the solver cannot know. Both may add constraints.
    class Client {
      public:
        virtual ~Client() = default;
        /// The node given to `watch` with this `id` may point to `object`.
        virtual void found(unsigned id, Object object) = 0;
        virtual void escaped(Object object) = 0;
    };

    Solver();

    Node node();
    void point(Node node, Object object);
    void place(Node node, Places places);
    /// `to = from`
    void copy(Node to, Node from);
    /// `to = *pointer`
    void load(Node to, Node pointer);
    /// `*pointer = from`
    void store(Node pointer, Node from);
    void watch(Node node, unsigned id);

    void solve(Client &client);

    Places places(Node node) const {
        return nodes[node].places;
    }
    ArrayRef<Object> objects(Node node) const {
        return nodes[node].objects;
    }
    /// Whether a store pointer can be found by following `node` one or more times.
    bool leadsToStore(Node node) const {
        return nodes[node].leadsToStore;
    }

  private:
    struct State {
        /// Sorted.
        SmallVector<Object, 2> objects;
        /// Those of them that the constraints below have not seen yet.
        SmallVector<Object, 2> fresh;
        SmallVector<Node, 2> copies;
        SmallVector<Node, 0> loads;
        SmallVector<Node, 0> stores;
        SmallVector<unsigned, 0> watchers;
        Places places = 0;
        bool queued = false;
        bool escaped = false;
        bool leadsToStore = false;
    };

    void enqueue(Node node);
    void escape(Object object);
    void shrink(Node node);
    void visit(Node node, Client &client);
    void findPathsToStores();

    /// A deque, so that a reference survives new nodes.
    std::deque<State> nodes;
    DenseSet<std::pair<Node, Node>> edges;
    std::deque<Node> queue;
    SmallVector<Object> escaping;
};

} // namespace ringfort
