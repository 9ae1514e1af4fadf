#include "communicator.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "core/fail.h"
#include "courier.h"
#include "optim/launcher.h"

namespace gradweave::mpi {
namespace {

using namespace std::chrono_literals;

struct Greeting {
  uint64_t signature;
  double number;
  int64_t purpose;
};

struct Connection {
  /// A copy of MPI_COMM_WORLD, so that a program's own messages never meet ours.
  MPI_Comm ranks = MPI_COMM_NULL;
  int rank = 0;
  /// One for each rank.
  std::vector<Greeting> greetings;
  /// Why no exchange is possible any more.
  std::string failure;
  double timeout_seconds = 0;
  bool has_timed_out = false;
  /// These two outlive an exchange that was given up.
  Greeting own_greeting{};
  std::vector<char> message;
  Courier courier;
  /// Whether any thread may call MPI, one at a time.
  bool allows_threads = false;
};

/// Is never destroyed, since MPI ends while the process does.
Connection& connection() {
  static Connection& only = *new Connection;
  return only;
}

/// Open MPI's mpirun, Slurm's srun and MPICH's mpiexec each set one of these.
bool has_launcher() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") || std::getenv("PMIX_RANK") || std::getenv("PMI_RANK");
}

/// Each of several processes that stayed alone would take itself for rank 0, and write to the same folder.
bool stay_alone() {
  if (!is_one_of_several()) return false;
  fail(
      "this is one of several processes, but MPI does not find the others. Start them with the mpirun of the "
      "MPI that the program is linked with, or with 'srun --mpi=pmix'");
}

bool is_done(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

/// MPI_Wait would hold a core for as long as another rank takes to save or to read its data. False if time
/// runs out.
bool wait_for(MPI_Request& request, double seconds, std::chrono::milliseconds spin_time = 2ms) {
  const auto start = std::chrono::steady_clock::now();
  while (!is_done(request)) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    if (seconds > 0 && waited.count() > seconds) return false;
    if (waited > spin_time || connection().courier.is_in_background()) std::this_thread::sleep_for(50us);
  }
  return true;
}

void note_timeout(std::string_view activity) {
  Connection& own = connection();
  own.has_timed_out = true;
  own.failure = fmt::format(
      "rank {} {}, but has waited {} seconds for another rank, which seems to hang. If the wait is meant to "
      "be so long, raise GRADWEAVE_MPI_TIMEOUT",
      own.rank, activity, own.timeout_seconds);
}

/// For the messages of an exchange that all ranks have begun.
void complete(MPI_Request& request, std::string_view activity) {
  if (wait_for(request, connection().timeout_seconds, 1s)) return;
  note_timeout(activity);
  throw Error(connection().failure);
}

double read_timeout() {
  constexpr double half_an_hour = 1800;
  const char* text = std::getenv("GRADWEAVE_MPI_TIMEOUT");
  if (!text) return half_an_hour;
  double seconds = -1;
  const char* end = text + std::strlen(text);
  if (std::from_chars(text, end, seconds).ptr != end || !(seconds >= 0))
    fail("GRADWEAVE_MPI_TIMEOUT must be a number of seconds, or 0 for no limit, not '{}'", text);
  return seconds;
}

std::string_view describe(int64_t purpose) {
  switch (static_cast<Purpose>(purpose)) {
    case Purpose::all_reduce: return "combines tensors";
    case Purpose::sum: return "sums a number";
    case Purpose::broadcast: return "broadcasts";
    case Purpose::end: break;
  }
  return "has ended";
}

/// The same text on every rank, or "".
std::string find_disagreement(const std::vector<Greeting>& greetings) {
  const Greeting& first = greetings[0];
  for (size_t rank = 1; rank < greetings.size(); ++rank) {
    if (greetings[rank].purpose != first.purpose) {
      return fmt::format("the ranks are out of step: rank 0 {}, but rank {} {}", describe(first.purpose),
                         rank, describe(greetings[rank].purpose));
    }
    if (greetings[rank].signature != first.signature) {
      return fmt::format("ranks 0 and {} {}; all must build the same graph and run the same nodes", rank,
                         static_cast<Purpose>(first.purpose) == Purpose::broadcast
                             ? "have different variables"
                             : "combine different tensors");
    }
  }
  return "";
}

void greet(Purpose purpose, uint64_t signature, double number) {
  Connection& own = connection();
  finish_posted();
  if (!own.failure.empty()) return;
  own.own_greeting = {signature, number, static_cast<int64_t>(purpose)};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&own.own_greeting, sizeof(Greeting), MPI_BYTE, own.greetings.data(), sizeof(Greeting),
                 MPI_BYTE, own.ranks, &request);
  // Rank 0 may go on alone for any time once the others have ended.
  if (!wait_for(request, purpose == Purpose::end ? 0 : own.timeout_seconds))
    return note_timeout(describe(own.own_greeting.purpose));
  own.failure = find_disagreement(own.greetings);
}

/// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, and so calls this, whoever has called it.
int take_leave(MPI_Comm, int, void*, void*) {
  finish_posted();
  // MPI_Finalize would wait for the rank that hangs.
  if (connection().has_timed_out) MPI_Abort(MPI_COMM_WORLD, 1);
  greet(Purpose::end, 0, 0);
  connection().failure = "MPI has been finalized";
  return MPI_Comm_free(&connection().ranks);
}

bool is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

void finalize() {
  finish_posted();
  if (!is_finalized()) MPI_Finalize();
}

}  // namespace

bool connect() {
  if (is_finalized()) fail("cannot join the other ranks, since MPI has been finalized");
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (!is_started) {
    if (!has_launcher()) return stay_alone();
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    std::atexit(finalize);
  }
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  if (count == 1) return stay_alone();

  Connection& own = connection();
  own.timeout_seconds = read_timeout();
  int level = 0;
  MPI_Query_thread(&level);
  own.allows_threads = level >= MPI_THREAD_SERIALIZED;
  MPI_Comm_dup(MPI_COMM_WORLD, &own.ranks);
  MPI_Comm_set_errhandler(own.ranks, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(own.ranks, &own.rank);
  own.greetings.resize(count);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, take_leave, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  return true;
}

int own_rank() { return connection().rank; }
int rank_count() { return static_cast<int>(connection().greetings.size()); }

double meet(Purpose purpose, uint64_t signature, double number) {
  greet(purpose, signature, number);
  if (!connection().failure.empty()) throw Error(connection().failure);
  double sum = 0;
  for (const Greeting& greeting : connection().greetings) sum += greeting.number;
  return sum;
}

void add_up(const Tensor& own, Tensor& sums) {
  // Several are under way at a time, so that the link's delay counts once.
  constexpr int64_t message_bytes = 512 << 10;
  std::array<MPI_Request, 32> requests{};
  requests.fill(MPI_REQUEST_NULL);
  const auto size = static_cast<int64_t>(size_of(own.dtype())), bytes = own.size() * size;
  for (int64_t done = 0; done < bytes; done += message_bytes) {
    MPI_Request& request = requests[done / message_bytes % requests.size()];
    complete(request, "combines tensors");
    MPI_Iallreduce(static_cast<const char*>(own.data()) + done, static_cast<char*>(sums.data()) + done,
                   static_cast<int>(std::min(message_bytes, bytes - done) / size),
                   own.dtype() == DType::float32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, connection().ranks,
                   &request);
  }
  for (MPI_Request& request : requests) complete(request, "combines tensors");
}

void post(std::function<void()> exchange, bool early) {
  connection().courier.post(std::move(exchange), early && connection().allows_threads);
}

void finish_posted() { connection().courier.finish(); }

void copy_from_rank_0(void* data, size_t bytes) {
  constexpr size_t longest_message = 16 << 20;
  Connection& own = connection();
  for (size_t done = 0; done < bytes; done += longest_message) {
    char* const part = static_cast<char*>(data) + done;
    own.message.resize(std::min(longest_message, bytes - done));
    if (own.rank == 0) std::copy_n(part, own.message.size(), own.message.data());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(own.message.data(), static_cast<int>(own.message.size()), MPI_BYTE, 0, own.ranks, &request);
    complete(request, "broadcasts");
    if (own.rank != 0) std::ranges::copy(own.message, part);
  }
  own.message = std::vector<char>();
}

}  // namespace gradweave::mpi
