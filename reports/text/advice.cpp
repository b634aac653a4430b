#include "reports/text/advice.hpp"

#include <algorithm>

namespace ulpgate::reports {
namespace {

constexpr std::array kAdvice{
    Advice{Kind::crash, "The call crashes or hangs",
           "The call ended in a signal, an abort, an exception or an error status, or gave no answer in time. Usually "
           "the code does not expect this shape, or a special value such as -inf.",
           "Handle this input, or rule it out with --max-rows, --max-classes, --no-masks or --vary."},
    Advice{Kind::memory, "Memory is misused",
           "The code wrote just before or after an array, left an element of an output unwritten, or changed an input.",
           "Check the loop's bound and its last vector. Declare work in place with --overwrites-inputs."},
    Advice{Kind::layout, "Wrong for this layout in memory",
           "The same numbers pass in a plain, packed call. Usually the code assumes a stride or an alignment, indexes "
           "with 32 bits, or reuses memory that is still needed.",
           "Index each array by its own strides in 64 bits, and keep all that a later step will read."},
    Advice{Kind::convention, "It follows another convention",
           "The answers are right under another reading of an option than the declared one. Libraries differ here on "
           "purpose, so this is a fault only if it was not meant.",
           "If it is meant, declare it as shown. If not, change the code to the declared reading."},
    Advice{Kind::option, "Wrong with an option set",
           "The call passes without the option. Usually the option is left out of one term or of the gradient, or is "
           "applied in another order, or a sum that it needs overflows.",
           "Apply the option to every term, in the same order in the forward and backward passes."},
    Advice{
        Kind::batch, "Wrong beside other rows, or only sometimes",
        "A row is right alone, and wrong in a call of this shape, after another call or on some repeats. Or a sum over "
        "rows is wrong though no row is.",
        "Look for a dropped chunk, state kept between rows or calls, a missing barrier or a 16-bit total."},
    Advice{Kind::policy, "A call with no agreed answer does harm",
           "Code may make what it likes of no rows, an ignored row of -inf or a target out of range. Here that changes "
           "another row, or hangs on the number of classes.",
           "Check the target's range, and skip an ignored row, before any code path is chosen."},
    Advice{Kind::mask, "A masked class spoils the row",
           "A class whose logit is -inf should act as if it were deleted, and here it does not. Usually a label of 0 "
           "is multiplied by a log-probability of -inf, or a running maximum computes -inf minus -inf. Both give NaN.",
           "Select in place of multiplying, and skip the rescaling of a running sum until a live class has come.",
           "term = where(label == 0, 0, label * log_probability)\n"
           "if new_max > -inf:\n    sum = sum * exp(old_max - new_max) + exp(z - new_max)"},
    Advice{Kind::shift, "Wrong when all logits are shifted",
           "The row passes once its maximum is moved to 0. Either the maximum is not subtracted (or its search starts "
           "from 0 and not from -inf), or it is added back too soon, which rounds log(sum) to the offset's spacing.",
           "Subtract the maximum first, and never add it to log(sum) on the way to a small result.",
           "log_probability = (z - max) - log(sum)    # not z - (max + log(sum))"},
    Advice{Kind::non_finite, "NaN or infinity in the wrong place",
           "NaN or infinity came where the answer is finite, or a NaN in the logits vanished, which would hide a "
           "diverging run. Usually something overflows, the log of an underflow is taken, or a max or clamp drops NaN.",
           "Subtract the maximum before exp, avoid log(softmax(z)), sum in fp32 or wider, and let NaN through."},
    Advice{Kind::range, "A result is out of range",
           "A probability is outside [0, 1], a log-probability is above 0 or a cross-entropy is below 0, by more than "
           "rounding explains. Usually an approximate log is not 0 at 1.",
           "Take log1p of the other classes' total, in place of the log of the whole sum."},
    Advice{Kind::accuracy, "The answer is wrong",
           "The error is larger than rounding can explain. The usual causes are a wrong formula or backward rule, an "
           "epsilon or a clamp, a dropped class, a sum in 16 bits, or an option that the check was not told of.",
           "Follow this input through the code. If it is wide, look at the path that is chosen for that width."},
    Advice{Kind::collapse, "A confident prediction's small result is lost",
           "When one class leads by far, the others' total is so small that 1 + total rounds to 1. The top class's "
           "probability is then exactly 1, so its loss and its gradient come out as 0, or with few right digits, "
           "though the format could hold them. A wider format only moves the point at which this begins.",
           "Keep the top class's 1 out of the sum, and get its gradient from the other entries.",
           "rest = sum of exp(z[k] - max) over every class but the top one\n"
           "log_probability[k] = (z[k] - max) - log1p(rest)\n"
           "gradient[top] = -(sum of the other entries)"},
    Advice{Kind::zero_sum, "The gradient does not sum to zero",
           "The exact gradient sums to zero. Here the top class's entry is computed on its own and rounded away, while "
           "the others survive, so every training step shifts all logits together.",
           "Get the top class's entry as minus the sum of the others.", "gradient[top] = -(sum of the other entries)"},
    Advice{Kind::cancellation, "Noise remains as the student nears the teacher",
           "The student's and the teacher's probabilities are rounded apart and then subtracted. When they are close, "
           "the difference is mostly rounding noise: the gradient need not be 0 at student = teacher, and a divergence "
           "can be negative. Adam scales such noise up to full steps.",
           "Where student and teacher are close, get q - p from expm1(student - teacher).",
           "p = softmax(teacher)\n"
           "d = student - teacher, shifted to be 0 at the student's top class    # all under 1/4 in size\n"
           "t = p * expm1(d)\n"
           "gradient = (t - p * sum(t)) / (1 + sum(t))\n"
           "kl = max(0, log1p(sum(t)) - sum(p * d))"},
    Advice{Kind::rounding, "More is lost than one rounding",
           "Nearly always, intermediate results are rounded to 16 bits, or the backward pass starts from an output "
           "that was already rounded.",
           "Compute in fp32 or wider, from the logits, and round once at the end."},
    Advice{Kind::max_ulp, "Over the limit that was set for this run",
           "An error is above the flat limit of --max-ulp. That says nothing against the code: a flat limit ignores "
           "how sensitive an answer is to rounding, so sound code exceeds it too.",
           "Raise the limit or drop it. The allowances are worked out for each input."},
};

static_assert(kAdvice.size() == kKinds.size() && std::ranges::is_sorted(kAdvice, {}, &Advice::kind));

/// In the order of Misuse, from out_of_bounds on.
constexpr std::array kAdviceOnKernels{
    Advice{Kind::memory, "A kernel goes out of bounds",
           "A thread reads or writes outside its tensor or array. On a GPU that gives garbage, or an illegal access.",
           "Guard the index, size the array for this width, or declare the limit with --max-classes."},
    Advice{
        Kind::memory, "A vector is misaligned",
        "A GPU ends the kernel if an address is no multiple of its type's size. A row is aligned only at some widths.",
        "Use vectors only from an aligned address on, and take the rest one by one."},
    Advice{Kind::memory, "A kernel uses a value that was never set",
           "Shared memory starts with what an earlier kernel left, and a lane that takes no part in a shuffle gives "
           "anything.",
           "Let every thread supply a neutral value, such as -inf or 0, or read only from those that have one."},
    Advice{Kind::memory, "Threads race",
           "Two threads use one place, at least one writes, and nothing orders them. A GPU may hide that for years.",
           "Put a barrier between the two lines, also before a buffer is used again."},
};

}  // namespace

const Advice& advice_on(const Finding& finding) {
  const Misuse misuse = finding.mishap.misuse;
  if (finding.kind != Kind::memory || misuse < Misuse::out_of_bounds) return advice_on(finding.kind);
  return kAdviceOnKernels.at(static_cast<std::size_t>(misuse) - static_cast<std::size_t>(Misuse::out_of_bounds));
}

const Advice& advice_on(Kind kind) { return kAdvice.at(static_cast<std::size_t>(kind)); }

}  // namespace ulpgate::reports
