/* Preloaded into tally, kills it as soon as a file reaches TEAR_AT_BYTE, in the middle of the write
 * that gets there. Only checkpoints are written with pwrite(). */
#undef _FILE_OFFSET_BITS /* both names are defined here */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    const char *setting = getenv("TEAR_AT_BYTE");
    off_t room = setting ? strtoll(setting, nullptr, 10) - offset : (off_t)n;
    if (room < (off_t)n) {
        syscall(SYS_pwrite64, fd, buf, room > 0 ? room : 0, offset);
        raise(SIGKILL);
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

[[gnu::alias("pwrite")]] ssize_t pwrite64(int fd, const void *buf, size_t n, off_t offset);
