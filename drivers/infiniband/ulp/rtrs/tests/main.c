// SPDX-License-Identifier: GPL-2.0
/* The module that holds the KUnit suites. Each of the other files registers its own. */
#include <linux/module.h>

MODULE_DESCRIPTION("KUnit tests for RTRS");
MODULE_IMPORT_NS("RTRS_INTERNAL");
MODULE_LICENSE("GPL");
