noinst_LTLIBRARIES = libnumbers.la
libnumbers_la_SOURCES = numbers.c

# The whole program, `main` included, as a shared C++ library.
lib_LTLIBRARIES = libwhole.la
libwhole_la_SOURCES = sum.cpp
libwhole_la_LIBADD = libnumbers.la

bin_PROGRAMS = sum sum-shared
sum_SOURCES = sum.cpp
sum_CXXFLAGS = $(AM_CXXFLAGS)
sum_LDADD = libnumbers.la
sum_shared_SOURCES = numbers.c
sum_shared_CFLAGS = $(AM_CFLAGS)
sum_shared_LDADD = libwhole.la
