# SPDX-License-Identifier: GPL-2.0-only
obj-y += boot.o donate.o entries.o tables.o
