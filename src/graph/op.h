// What every operation provides. An operation is a plain struct of attributes with these members:
//
//   static constexpr std::string_view kName;
//   Types infer(const Types& inputs) const;      Checks the inputs and gives the outputs' types.
//   void reference(Inputs, Outputs) const;       The definition, in float64. Outputs start at zero.
//
// and, where they apply:
//
//   Values backward(const Backward&) const;      Adds the nodes that compute its inputs' gradients.
//   static constexpr int kAccumulatedOutput;     An output that kernels can add to a tensor instead of storing.
//   static constexpr bool kCheap = true;         Computing it again costs about as much as keeping its result.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <typeindex>
#include <vector>

#include "core/error.h"
#include "core/matrix.h"
#include "core/tensor_type.h"

namespace treadle {

class Graph;
using ValueId = int32_t;

// A symbolic tensor. Default-constructed, it stands for "none".
struct Value {
  Graph* graph = nullptr;
  ValueId id = -1;

  explicit operator bool() const { return graph != nullptr; }
  TensorType type() const;
  int64_t rows() const { return type().rows(); }
  int64_t columns() const { return type().columns(); }
};

using Values = std::vector<Value>;
using Types = std::vector<TensorType>;
using Inputs = std::span<const Matrix<const double>>;
using Outputs = std::span<const Matrix<double>>;

struct Backward {
  Values inputs;
  Values outputs;
  Values output_gradients;   // None for an output that the loss does not depend on.
  std::vector<bool> wanted;  // For each input. Unwanted gradients may still be returned: they are dead code.
};

// Holds any operation.
class Op {
 public:
  template <class T>
  Op(T attributes)  // NOLINT(google-explicit-constructor)
      : self_(std::make_shared<Holder<T>>(std::move(attributes))) {}

  std::string_view name() const { return self_->name; }
  std::type_index kind() const { return self_->kind; }
  int accumulated_output() const { return self_->accumulated_output; }  // -1 where there is none.
  bool is_cheap() const { return self_->cheap; }

  Types infer(const Types& inputs) const { return self_->infer(inputs); }
  void reference(Inputs inputs, Outputs outputs) const { self_->reference(inputs, outputs); }
  // May be shorter than the inputs, and may hold nones.
  Values backward(const Backward& node) const { return self_->backward(node); }

  // The attributes, or null if this is another operation.
  template <class T>
  const T* as() const {
    return kind() == typeid(T) ? &static_cast<const Holder<T>&>(*self_).attributes : nullptr;
  }

 private:
  struct Interface {
    Interface(std::string_view op_name, std::type_index op_kind) : name(op_name), kind(op_kind) {}
    virtual ~Interface() = default;
    virtual Types infer(const Types& inputs) const = 0;
    virtual void reference(Inputs inputs, Outputs outputs) const = 0;
    virtual Values backward(const Backward& node) const = 0;

    std::string_view name;
    std::type_index kind;
    int accumulated_output = -1;
    bool cheap = false;
  };

  template <class T>
  struct Holder final : Interface {
    explicit Holder(T held) : Interface(T::kName, typeid(T)), attributes(std::move(held)) {
      if constexpr (requires { T::kAccumulatedOutput; }) accumulated_output = T::kAccumulatedOutput;
      if constexpr (requires { T::kCheap; }) cheap = T::kCheap;
    }
    Types infer(const Types& inputs) const override { return attributes.infer(inputs); }
    void reference(Inputs inputs, Outputs outputs) const override { attributes.reference(inputs, outputs); }
    Values backward(const Backward& node) const override {
      if constexpr (requires { attributes.backward(node); }) {
        return attributes.backward(node);
      } else {
        fail("{} has no gradient", name);
      }
    }

    T attributes;
  };

  std::shared_ptr<const Interface> self_;
};

// For shape rules: throws "<op>: <input> is <found>, expected <expected>".
void require_type(std::string_view op, std::string_view input, const TensorType& found, const TensorType& expected);
// For shape rules: a matrix of floating-point numbers.
void require_matrix(std::string_view op, std::string_view input, const TensorType& found);

}  // namespace treadle
