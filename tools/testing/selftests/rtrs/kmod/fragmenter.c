// SPDX-License-Identifier: GPL-2.0
/* While this is loaded, it pins every other page of the memory that was free. */
#include <linux/mm.h>
#include <linux/module.h>

static LIST_HEAD(pinned);

static void give_back(unsigned long pfn_mask)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, &pinned, lru) {
		if (page_to_pfn(page) & pfn_mask)
			continue;
		list_del(&page->lru);
		__free_page(page);
	}
}

static int __init fragmenter_init(void)
{
	gfp_t gfp = GFP_KERNEL | __GFP_MEMALLOC | __GFP_NORETRY | __GFP_NOWARN;
	struct page *page;

	/* The kernel's own reserves are where the last large blocks would be. */
	while ((page = alloc_page(gfp)))
		list_add(&page->lru, &pinned);
	give_back(1);
	return 0;
}
module_init(fragmenter_init);

static void __exit fragmenter_exit(void)
{
	give_back(0);
}
module_exit(fragmenter_exit);

MODULE_DESCRIPTION("Fragments memory down to single pages, for tests");
MODULE_LICENSE("GPL");
