// Trees builds and drops search trees in several goroutines, beside one tree that stays.
//
// Usage: trees [PERCENT], where PERCENT (1 to 100) shrinks the trees.
package main

import (
	"fmt"
	"log"
	"math/rand"
	"os"
	"strconv"
	"sync"
)

const (
	keptKeys       = 500_000
	droppedKeys    = 50_000
	workers        = 4
	treesPerWorker = 10
)

type node struct {
	left, right *node
	key         int
	label       string
}

// build returns a search tree of the keys below size, inserted in random order.
func build(random *rand.Rand, size int) *node {
	var root *node
	for _, key := range random.Perm(size) {
		link := &root
		for *link != nil {
			if key < (*link).key {
				link = &(*link).left
			} else {
				link = &(*link).right
			}
		}
		*link = &node{key: key, label: strconv.Itoa(key)}
	}
	return root
}

// appendLabels appends the labels of a tree in the order of its keys.
func appendLabels(labels []string, tree *node) []string {
	if tree == nil {
		return labels
	}
	return appendLabels(append(appendLabels(labels, tree.left), tree.label), tree.right)
}

func check(tree *node, size int) {
	labels := appendLabels(nil, tree)
	if len(labels) != size {
		log.Fatalf("a tree has %d keys, not %d", len(labels), size)
	}
	for key, label := range labels {
		if label != strconv.Itoa(key) {
			log.Fatalf("key %d has the label %q", key, label)
		}
	}
}

func parsePercent(arguments []string) int {
	if len(arguments) == 0 {
		return 100
	}
	percent, err := strconv.Atoi(arguments[0])
	if err != nil || len(arguments) > 1 || percent < 1 || percent > 100 {
		log.Fatal("usage: trees [PERCENT]")
	}
	return percent
}

func main() {
	log.SetFlags(0)
	percent := parsePercent(os.Args[1:])
	keptSize, droppedSize := keptKeys*percent/100, droppedKeys*percent/100
	kept := build(rand.New(rand.NewSource(0)), keptSize)

	var running sync.WaitGroup
	for seed := int64(1); seed <= workers; seed++ {
		random := rand.New(rand.NewSource(seed))
		running.Add(1)
		go func() {
			defer running.Done()
			for i := 0; i < treesPerWorker; i++ {
				check(build(random, droppedSize), droppedSize)
			}
		}()
	}
	running.Wait()

	check(kept, keptSize)
	fmt.Printf("go: %d trees built and dropped, %d keys kept\n", workers*treesPerWorker, keptSize)
}
