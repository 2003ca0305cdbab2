// The smallest static Go program.
package main

func main() {
	println("hello")
}
