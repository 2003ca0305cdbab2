// std::thread and std::condition_variable, over the POSIX functions, which take store pointers.
#include "stand_in.h"

#include <memory>
#include <mutex>
#include <pthread.h>
#include <system_error>
#include <thread>

namespace {

using State = std::thread::_State;

/// All that a std::thread holds. It is zero if there is no thread.
using Handle = pthread_t;
static_assert(sizeof(std::thread) == sizeof(Handle));

void check(int error) {
    if (error != 0) {
        throw std::system_error(error, std::generic_category());
    }
}

/// Not `noexcept`, since cancellation and `pthread_exit` unwind through it.
void *run(void *state) {
    std::unique_ptr<State>(static_cast<State *>(state))->_M_run();
    return nullptr;
}

} // namespace

STAND_IN("_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE",
         void, start, Handle &thread, std::unique_ptr<State> state, void (*)()) {
    check(pthread_create(&thread, nullptr, run, state.get()));
    [[maybe_unused]] const State *ownedByThread = state.release();
}

STAND_IN("_ZNSt6thread4joinEv", void, join, Handle &thread) {
    check(thread == 0 ? EINVAL : pthread_join(thread, nullptr));
    thread = 0;
}

STAND_IN("_ZNSt6thread6detachEv", void, detach, Handle &thread) {
    check(thread == 0 ? EINVAL : pthread_detach(thread));
    thread = 0;
}

STAND_IN("_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE", void, wait,
         pthread_cond_t *condition, std::unique_lock<std::mutex> &lock) {
    pthread_cond_wait(condition, lock.mutex()->native_handle());
}
