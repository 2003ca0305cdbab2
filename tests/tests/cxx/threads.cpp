#include "common.h"

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::once_flag once;
    std::deque<int> items;
    int starts = 0;
    long sum = 0;

    void consume(int count) {
        std::call_once(once, [this] { ++starts; });
        for (int i = 0; i < count; ++i) {
            std::unique_lock<std::mutex> lock(mutex);
            changed.wait(lock, [this] { return !items.empty(); });
            sum += items.front();
            items.pop_front();
        }
    }
};

static void consumers() {
    const auto queue = std::make_shared<Queue>();
    std::vector<std::thread> threads(3);
    CHECK_STORED(queue.get());
    CHECK_STORED(threads.data());
    for (std::thread &thread : threads) {
        thread = std::thread(&Queue::consume, queue, 1000);
    }
    for (int i = 0; i < 3000; ++i) {
        const std::lock_guard<std::mutex> lock(queue->mutex);
        queue->items.push_back(i);
        queue->changed.notify_one();
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    std::printf("%d %ld\n", queue->starts, queue->sum);
    try {
        threads[0].join();
    } catch (const std::system_error &error) {
        std::puts(error.what());
    }
}

static void futures() {
    std::promise<std::string> promise;
    std::future<std::string> promised = promise.get_future();
    CHECK(promised.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout);
    std::future<void> failing = std::async(std::launch::async, [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        promise.set_value(std::string(40, 'p'));
        throw std::runtime_error(std::string(40, 'e'));
    });
    const std::string value = promised.get();
    CHECK_STORED(value.data());
    try {
        failing.get();
    } catch (const std::runtime_error &error) {
        std::printf("%s %s\n", value.c_str(), error.what());
    }
}

int main() {
    consumers();
    futures();
}
