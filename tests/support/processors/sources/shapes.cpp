#include <iostream>
#include <memory>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};
struct Disc : Shape {
  double r;
  explicit Disc(int r) : r(r) {}
  double area() const override { return 3.14 * r * r; }
};

int main(int argc, char **) {
  std::vector<std::unique_ptr<Shape>> shapes;
  for (int i = 0; i < argc * 9; i++) shapes.push_back(std::make_unique<Disc>(i));
  for (auto &shape : shapes) std::cout << shape->area() << '\n';
}
