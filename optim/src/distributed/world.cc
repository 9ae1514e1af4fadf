#include "distributed/combining.h"

namespace gradweave {

int World::rank() const { return ranks_ ? ranks_->rank() : 0; }
int World::size() const { return ranks_ ? ranks_->size() : 1; }

Output World::mean(const Output& value) const { return combine(*this, {value}, Combine::mean)[0]; }
double World::sum(double number) const { return ranks_ ? ranks_->sum(number) : number; }

Progress World::broadcast(Session session, const Progress& progress) const {
  return ranks_ ? ranks_->broadcast(session, progress) : progress;
}

}  // namespace gradweave
