/* `make static` links this in.
 *
 * Even a static glibc loads the modules that /etc/nsswitch.conf names, such as sss or systemd.
 * Those belong to the node's own glibc, and can crash a program that was built with another.
 * So the agent looks only in the files of /etc and in DNS, as it would with musl. */

#include <nss.h>

__attribute__((constructor)) static void use_no_modules(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("services", "files");
	__nss_configure_lookup("hosts", "files dns");
}
