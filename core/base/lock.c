#include "core/base/lock.h"

#include <pthread.h>

static pthread_mutex_t locks[] = {
    [AC_LOCK_FILES] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
    [AC_LOCK_FFTW] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
};

void ac_library_lock(ac_library library) { pthread_mutex_lock(&locks[library]); }

void ac_library_unlock(ac_library library) { pthread_mutex_unlock(&locks[library]); }
