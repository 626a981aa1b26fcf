# The Debian package: an installed copy under /usr, and an entry in GRUB's menu.
DEB = $(BUILD)/pmuprobe_$(VERSION)_all.deb
DEB_TREE = $(BUILD)/deb
DEB_MENU_SCRIPT := /etc/grub.d/60_pmuprobe
# $(call debian_packages,PURPOSE) lists that purpose's packages, each after a comma.
debian_packages = $(shell awk '$$1 == "$(1)" && $$2 != "python3" { printf ", %s", $$2 }' \
	tools/packages.txt)

.PHONY: deb
deb: all
	rm -rf $(DEB_TREE)
	$(MAKE) -s --no-print-directory --assume-old=all install DESTDIR=$(DEB_TREE) PREFIX=/usr
	gzip -9n $(DEB_TREE)/usr/share/man/man1/pmuprobe.1
	mv $(DEB_TREE)/usr/share/doc/pmuprobe/LICENSE $(DEB_TREE)/usr/share/doc/pmuprobe/copyright
	install -m 644 $(BUILD)/pmuprobe-stripped.elf $(DEB_TREE)/usr/share/pmuprobe/build
	install -m 644 packaging/boot-paths.sh $(DEB_TREE)/usr/share/pmuprobe
	install -D -m 755 packaging/grub-menu $(DEB_TREE)$(DEB_MENU_SCRIPT)
	install -D -m 755 -t $(DEB_TREE)/DEBIAN $(addprefix packaging/,postinst prerm postrm)
	echo $(DEB_MENU_SCRIPT) >$(DEB_TREE)/DEBIAN/conffiles
	sed -e 's/@VERSION@/$(VERSION)/' -e 's/@DEPENDS@/$(call debian_packages,run)/' \
		-e 's/@SUGGESTS@/$(call debian_packages,vm)/' \
		-e "s/@SIZE@/$$(du -sk --apparent-size $(DEB_TREE)/usr | cut -f1)/" \
		packaging/control >$(DEB_TREE)/DEBIAN/control
	dpkg-deb --root-owner-group -z3 --build $(DEB_TREE) $(DEB)
