/* SPDX-License-Identifier: GPL-2.0 */
/* The API, for drivers that have only this directory on their include path. */
#include "../../../../include/rdma/rtrs.h"
