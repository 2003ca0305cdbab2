sum: sum.o libnumbers.a
	$(CXX) -o $@ sum.o -L. -lnumbers

libnumbers.a: numbers.o
	ar rc $@ $^
	ranlib $@
