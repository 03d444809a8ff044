/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's own RNBD includes this for &struct rtrs_srv_op. */
#include "rtrs.h"
