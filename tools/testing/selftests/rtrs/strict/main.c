// SPDX-License-Identifier: GPL-2.0
/*
 * Makes rxe and siw as strict as hardware, for the users that are loaded afterwards.
 *
 * The devices take a real adapter's limits and quirks, and map through the DMA API. Their bus
 * sees memory where the kernel does, so the soft drivers can still use a DMA address as a
 * pointer. With swiotlb=force that is a bounce buffer, and a missing sync spoils data.
 *
 * Unloading this deletes the devices, which may still have such mappings.
 */
#include <linux/dma-direct.h>
#include <linux/module.h>
#include <linux/pci_ids.h>
#include <linux/platform_device.h>
#include <rdma/iw_cm.h>

#include "strict.h"

static const struct profile profiles[] = {
	{ "mlx5",	 30, 30, 65536,  28 },
	{ "irdma",	 13, 13, 262144, 0 },
	{ "irdma-iwarp", 3,  1,  262144, 0 },
	{ "bnxt_re",	 6,  6,  512,	 0 },
	{ "hns",	 64, 64, 512,	 128, .vendor = PCI_VENDOR_ID_HUAWEI,
	  .rounds_inline_down = true, .mapping_sleeps = true, .cannot_invalidate = true },
	{ "cxgb4",	 17, 1,  128,	 0 },
	{ "erdma",	 6,  1,  512,	 0, .no_ipv6 = true },
};

const struct profile *profile;

static char *like = "mlx5";
module_param(like, charp, 0444);
MODULE_PARM_DESC(like, "The adapter to imitate");

static bool stalled;
module_param(stalled, bool, 0644);
MODULE_PARM_DESC(stalled, "The firmware does not modify or destroy queue pairs, or free regions");

static unsigned int firmware_ms;
module_param(firmware_ms, uint, 0644);
MODULE_PARM_DESC(firmware_ms, "The time that each of those takes");

static struct platform_device *bus;
static typeof_member(struct ib_device, ops) saved[2];

const struct ib_device_ops *soft_ops(const struct ib_device *ib)
{
	return &saved[ib->ops.driver_id == RDMA_DRIVER_SIW];
}

int firmware_command(void)
{
	might_sleep();
	if (READ_ONCE(firmware_ms))
		msleep(READ_ONCE(firmware_ms));
	return READ_ONCE(stalled) ? -ETIMEDOUT : 0;
}

static struct ib_mr *strict_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	if (pages > profile->pages)
		return ERR_PTR(-EINVAL);
	return soft_ops(pd->device)->alloc_mr(pd, type, pages);
}

static int strict_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return firmware_command() ?: soft_ops(mr->device)->dereg_mr(mr, udata);
}

static int strict_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents,
			    unsigned int *offset)
{
	violates(profile->mapping_sleeps && (!preemptible() || rcu_preempt_depth()),
		 "a region is mapped where the driver cannot sleep");
	return soft_ops(mr->device)->map_mr_sg(mr, sg, nents, offset);
}

static int strict_listen(struct iw_cm_id *id, int backlog)
{
	if (profile->no_ipv6 && id->local_addr.ss_family != AF_INET)
		return -EAFNOSUPPORT;
	return soft_ops(id->device)->iw_create_listen(id, backlog);
}

static int strict_add(struct ib_device *ib)
{
	struct ib_device_attr *attrs = &ib->attrs;

	if (ib->ops.driver_id != RDMA_DRIVER_RXE && ib->ops.driver_id != RDMA_DRIVER_SIW)
		return -EOPNOTSUPP;

	attrs->max_send_sge = min_t(int, attrs->max_send_sge, profile->sge);
	attrs->max_sge_rd = min_t(int, attrs->max_sge_rd, profile->read_sge);
	attrs->max_fast_reg_page_list_len = min(attrs->max_fast_reg_page_list_len, profile->pages);
	attrs->vendor_id = profile->vendor ?: attrs->vendor_id;

	saved[ib->ops.driver_id == RDMA_DRIVER_SIW] = ib->ops;
	ib->ops.alloc_mr = strict_alloc_mr;
	ib->ops.dereg_mr = strict_dereg_mr;
	ib->ops.map_mr_sg = strict_map_mr_sg;
	if (ib->ops.iw_create_listen)
		ib->ops.iw_create_listen = strict_listen;
	watch_queues(ib);
	ib->dma_device = &bus->dev;
	return 0;
}

static struct ib_client strict_client = {
	.name	= "strict-adapter",
	.add	= strict_add,
};

static int __init make_bus(void)
{
	struct bus_dma_region *map;

	bus = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(bus))
		return PTR_ERR(bus);
	/* The list ends with an empty region, and the device frees it. */
	map = kcalloc(2, sizeof(*map), GFP_KERNEL);
	if (!map) {
		platform_device_unregister(bus);
		return -ENOMEM;
	}
	map->dma_start = PAGE_OFFSET;
	map->size = __pa(high_memory - 1) + 1;
	bus->dev.dma_range_map = map;
	dma_coerce_mask_and_coherent(&bus->dev, DMA_BIT_MASK(64));
	dma_set_max_seg_size(&bus->dev, UINT_MAX);
	return 0;
}

static int __init strict_init(void)
{
	int err;

	for (size_t i = 0; i < ARRAY_SIZE(profiles); i++)
		if (!strcmp(profiles[i].name, like))
			profile = &profiles[i];
	err = profile ? make_bus() : -EINVAL;
	if (err)
		return err;
	err = ib_register_client(&strict_client);
	if (err)
		platform_device_unregister(bus);
	return err;
}
module_init(strict_init);

static void __exit strict_exit(void)
{
	ib_unregister_driver(RDMA_DRIVER_RXE);
	ib_unregister_driver(RDMA_DRIVER_SIW);
	ib_unregister_client(&strict_client);
	platform_device_unregister(bus);
}
module_exit(strict_exit);

MODULE_DESCRIPTION("Makes soft RDMA devices as strict as hardware, for tests");
MODULE_LICENSE("GPL");
