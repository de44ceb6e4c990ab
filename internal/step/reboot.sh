# shellcheck shell=sh
# usage: reboot PRINT_BOOT_ID OLD_BOOT_ID DELAY MESSAGE
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
# A host that has restarted since its boot ID was noted needs no second reboot.
[ "$(eval "$1" 2>/dev/null)" = "$2" ] || exit 0
sleep "$3" || exit
case $4 in
'') set -- ;;
-*) set -- " $4" ;;
*) set -- "$4" ;;
esac
if command -v shutdown >/dev/null; then shutdown -r now "$@"; else reboot; fi >&2 && exit
code=$?
[ "$(id -u)" = 0 ] || echo "This is user $(id -un). Add --run-as root, or set run-as in the inventory." >&2
exit "$code"
