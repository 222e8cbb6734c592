/* Part of <skua/skua.hpp>: errors, timeouts and handles. */
#ifndef SKUA_CPP_BASE_HPP
#define SKUA_CPP_BASE_HPP

#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <skua/skua.h>
#include <system_error>
#include <utility>

namespace skua {

/** What a wait throws for `-ECANCELED`. */
class cancelled : public std::system_error {
  public:
    explicit cancelled(const char *call) : std::system_error(ECANCELED, std::generic_category(), call) {}
};

/** What a wait throws for `-ETIMEDOUT`. */
class timed_out : public std::system_error {
  public:
    explicit timed_out(const char *call) : std::system_error(ETIMEDOUT, std::generic_category(), call) {}
};

/** Receives an exception that has no waiter to come out of. It may run on any thread, and must not throw. */
using lost_exception_handler = void (*)(const std::exception_ptr &error);

namespace detail {

[[noreturn, gnu::noinline, gnu::cold]] inline void throw_error(int error, const char *call) {
    if (error == ECANCELED) throw cancelled(call);
    if (error == ETIMEDOUT) throw timed_out(call);
    if (error == ENOMEM) throw std::bad_alloc();
    throw std::system_error(error, std::generic_category(), call);
}

inline void print_exception(const std::exception_ptr &error) {
    const char *what = "it is not a std::exception";
    try {
        std::rethrow_exception(error);
    } catch (const std::exception &known) {
        what = known.what(); /* `error` keeps it alive */
    } catch (...) {
    }
    std::fprintf(stderr, "skua: no waiter received this exception: %s\n", what);
}

/* Visible, so that the libraries of a process share one. */
SKUA__EXPORT inline std::atomic<lost_exception_handler> on_lost_exception{print_exception};

/* A cancellation is not reported: it is the result of another failure, or was asked for. */
[[gnu::cold]] inline void report_lost(const std::exception_ptr &error) noexcept {
    try {
        std::rethrow_exception(error);
    } catch (const cancelled &) {
    } catch (...) {
        on_lost_exception.load()(error);
    }
}

/* The first exception of some tasks or jobs. Later ones are reported as lost. */
class first_exception {
  public:
    /* Only a hint while they run. */
    bool is_set() const noexcept { return is_set_.load(std::memory_order_relaxed); }

    void keep_current() noexcept {
        if (is_set_.exchange(true, std::memory_order_relaxed))
            report_lost(std::current_exception());
        else
            error_ = std::current_exception();
    }

    /* After the wait for all of them, which orders this after every keep_current(). */
    std::exception_ptr take() noexcept {
        is_set_.store(false, std::memory_order_relaxed);
        return std::exchange(error_, nullptr);
    }

    void rethrow() {
        if (is_set()) std::rethrow_exception(take());
    }

  private:
    std::atomic<bool> is_set_{false};
    std::exception_ptr error_;
};

struct destroyer {
    void operator()(skua_pool *object) const noexcept { skua_pool_destroy(object); }
    void operator()(skua_group *object) const noexcept { skua_group_destroy(object); }
    void operator()(skua_future *object) const noexcept { skua_future_destroy(object); }
    void operator()(skua_timer *object) const noexcept { skua_timer_destroy(object); }
    void operator()(skua_limiter *object) const noexcept { skua_limiter_destroy(object); }
    void operator()(skua_rate *object) const noexcept { skua_rate_destroy(object); }
    void operator()(skua_chan *object) const noexcept { skua_chan_destroy(object); }
    void operator()(skua_key *object) const noexcept { skua_key_destroy(object); }
    void operator()(skua_fd *object) const noexcept { skua_fd_close(object); }
};

} // namespace detail

/** Returns a C call's `status` unless it is an error. Then it throws skua::cancelled, skua::timed_out, std::bad_alloc
 * or std::system_error. */
template <class Status> Status check(Status status, const char *call = "skua") {
    if (SKUA__UNLIKELY(status < 0)) detail::throw_error(static_cast<int>(-status), call);
    return status;
}

/** Replaces the handler, and returns the old one. The default, which NULL restores, prints to standard error. */
inline lost_exception_handler set_lost_exception_handler(lost_exception_handler handler) noexcept {
    return detail::on_lost_exception.exchange(handler ? handler : detail::print_exception);
}

/** Any std::chrono duration, rounded up to nanoseconds. One that is too long is for ever, and zero or less tries
 * without waiting. It converts to a skua_duration, for the C calls. */
class timeout {
  public:
    template <class Rep, class Period>
    constexpr timeout(std::chrono::duration<Rep, Period> span) noexcept
        : nanoseconds_(round_up(std::chrono::duration<double, std::nano>(span).count())) {}

    constexpr operator skua_duration() const noexcept { return nanoseconds_; }

  private:
    static constexpr skua_duration round_up(double span) noexcept {
        if (!(span > 0)) return SKUA_NOWAIT;
        if (span >= 0x1p63) return SKUA_FOREVER;
        const auto whole = static_cast<skua_duration>(span);
        return whole + (static_cast<double>(whole) < span);
    }

    skua_duration nanoseconds_;
};

inline constexpr timeout forever{std::chrono::nanoseconds::max()};

inline void sleep_for(timeout span) { check(skua_sleep(span), "skua::sleep_for"); }

/** Owns a pool, group, future, timer, limiter, rate, channel, key or descriptor of the C API. */
template <class T> using handle = std::unique_ptr<T, detail::destroyer>;

/** Calls a C function whose first parameter receives a new object, as in `skua::make(skua_rate_create, 100.0, 1u)`. */
template <class T, class... Parameters, class... Args>
[[nodiscard]] handle<T> make(int (*create)(T **, Parameters...), Args &&...args) {
    T *object = nullptr;
    check(create(&object, static_cast<Parameters>(std::forward<Args>(args))...), "skua::make");
    return handle<T>(object);
}

/** A pool. Its destructor cancels the tasks and waits for them. It converts to a skua_pool pointer. */
class pool {
  public:
    explicit pool(const skua_pool_options &options) : handle_(make(skua_pool_create, &options)) {}
    explicit pool(unsigned workers = 0) : pool(with_workers(workers)) {}

    /** Waits until it has no task left. */
    void wait() { check(skua_pool_wait(*this, SKUA_FOREVER), "skua::pool::wait"); }

    operator skua_pool *() const noexcept { return handle_.get(); }

  private:
    static skua_pool_options with_workers(unsigned workers) noexcept {
        skua_pool_options options{};
        options.workers = workers;
        return options;
    }

    handle<skua_pool> handle_;
};

} // namespace skua

#endif
