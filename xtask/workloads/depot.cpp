// Simulates a parcel depot with the standard library's containers, algorithms and strings: parses
// orders, packs them into vans, routes the vans through a town, and bills the customers.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <queue>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

extern "C" {
#include "harness.h"
}

void *operator new(std::size_t size) {
    checkpoint();
    void *block = malloc(size);
    if (!block) throw std::bad_alloc();
    return block;
}

void operator delete(void *block) noexcept { free(block); }
void operator delete(void *block, std::size_t) noexcept { free(block); }

class Dice {
public:
    explicit Dice(unsigned long seed) : state(seed) {}

    int below(int limit) {
        state = state * 6364136223846793005 + 1442695040888963407;
        unsigned high = state >> 33;
        return high % limit;
    }

private:
    unsigned long state;
};

struct Street {
    int goal;
    int minutes;
};

class Town {
public:
    Town(int side, Dice &dice) : streets(side * side) {
        for (int row = 0; row < side; row++) {
            for (int column = 0; column < side; column++) {
                int corner = row * side + column;
                int eastward = 1 + dice.below(9);
                int southward = 1 + dice.below(9);
                if (column + 1 < side) connect(corner, corner + 1, eastward);
                if (row + 1 < side) connect(corner, corner + side, southward);
            }
        }
    }

    int corners() const { return streets.size(); }

    const std::vector<int> &minutes_from(int origin) {
        auto known = searched.find(origin);
        if (known != searched.end()) return known->second;
        std::vector<int> minutes = search(origin);
        return searched.emplace(origin, std::move(minutes)).first->second;
    }

private:
    void connect(int one, int other, int minutes) {
        streets[one].push_back({other, minutes});
        streets[other].push_back({one, minutes});
    }

    std::vector<int> search(int origin) const {
        using Arrival = std::pair<int, int>;
        int never = 10 * corners();
        std::vector<int> best(streets.size(), never);
        std::priority_queue<Arrival, std::vector<Arrival>, std::greater<>> frontier;
        best[origin] = 0;
        frontier.emplace(0, origin);
        while (!frontier.empty()) {
            int elapsed = frontier.top().first;
            int corner = frontier.top().second;
            frontier.pop();
            if (elapsed > best[corner]) continue;
            for (const Street &street : streets[corner]) {
                int arrival = elapsed + street.minutes;
                if (arrival >= best[street.goal]) continue;
                best[street.goal] = arrival;
                frontier.emplace(arrival, street.goal);
            }
        }
        return best;
    }

    std::vector<std::vector<Street>> streets;
    std::unordered_map<int, std::vector<int>> searched;
};

struct Parcel {
    std::string customer;
    int corner;
    int grams;
    bool is_urgent;
};

static std::string write_orders(int count, int corners, Dice &dice) {
    std::string text;
    for (int order = 0; order < count; order++) {
        int account = dice.below(150);
        int corner = account * 37 % corners;
        int grams = dice.below(9000) - 300;
        bool is_urgent = dice.below(5) == 0;
        text += "customer number ";
        text += std::to_string(account);
        text += ',';
        text += std::to_string(corner);
        text += ',';
        text += std::to_string(grams);
        text += is_urgent ? ",urgent\n" : ",plain\n";
    }
    return text;
}

static std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    std::size_t start = 0;
    while (start < text.size()) {
        std::size_t found = text.find(separator, start);
        std::size_t end = std::min(found, text.size());
        parts.push_back(text.substr(start, end - start));
        start = end + 1;
    }
    return parts;
}

static std::optional<int> parse_number(std::string_view digits) {
    int number = 0;
    for (char digit : digits) {
        if (digit < '0' || digit > '9') return std::nullopt;
        number = number * 10 + (digit - '0');
    }
    return number;
}

static std::vector<Parcel> read_orders(std::string_view text, int &rejected) {
    std::vector<Parcel> parcels;
    for (std::string_view line : split(text, '\n')) {
        std::vector<std::string_view> fields = split(line, ',');
        std::optional<int> corner = parse_number(fields.at(1));
        std::optional<int> grams = parse_number(fields.at(2));
        if (!corner || !grams) {
            rejected += 1;
            continue;
        }
        bool is_urgent = fields.at(3) == "urgent";
        parcels.push_back({std::string(fields[0]), *corner, *grams, is_urgent});
    }
    return parcels;
}

struct Van {
    std::vector<Parcel> load;
    std::set<int> stops;
};

// Puts each parcel, heaviest first, into the fullest van that has room for it.
static std::deque<Van> pack(std::vector<Parcel> parcels, int capacity) {
    std::sort(parcels.begin(), parcels.end(), [](const Parcel &left, const Parcel &right) {
        int difference = left.grams - right.grams;
        return difference != 0 ? difference > 0 : left.customer < right.customer;
    });
    std::deque<Van> vans;
    std::multimap<int, std::size_t> by_room;
    for (Parcel &parcel : parcels) {
        int room = capacity;
        std::size_t chosen = vans.size();
        auto fitting = by_room.lower_bound(parcel.grams);
        if (fitting == by_room.end()) {
            vans.emplace_back();
        } else {
            room = fitting->first;
            chosen = fitting->second;
            by_room.erase(fitting);
        }
        room -= parcel.grams;
        by_room.emplace(room, chosen);
        vans[chosen].stops.insert(parcel.corner);
        vans[chosen].load.push_back(std::move(parcel));
    }
    return vans;
}

// Drives to the nearest stop that is left, and returns when each was reached.
static std::map<int, int> drive(const Van &van, Town &town) {
    std::vector<int> left(van.stops.begin(), van.stops.end());
    std::map<int, int> arrivals;
    int position = 0;
    int clock = 0;
    while (!left.empty()) {
        const std::vector<int> &minutes = town.minutes_from(position);
        auto is_nearer = [&](int one, int other) { return minutes[one] < minutes[other]; };
        auto nearest = std::min_element(left.begin(), left.end(), is_nearer);
        position = *nearest;
        clock += minutes[position];
        arrivals[position] = clock;
        left.erase(nearest);
    }
    return arrivals;
}

struct Tariff {
    virtual ~Tariff() = default;
    virtual double price(const Parcel &parcel, int minutes) const = 0;
};

struct ByWeight : Tariff {
    double price(const Parcel &parcel, int) const override {
        int started_kilograms = (parcel.grams + 999) / 1000;
        return 2.5 + 0.75 * started_kilograms;
    }
};

struct ByPunctuality : Tariff {
    double price(const Parcel &parcel, int minutes) const override {
        int allowed = parcel.is_urgent ? 60 : 240;
        int spare = std::clamp(allowed - minutes, -20, 20);
        return 0.125 * spare;
    }
};

class Ledger {
public:
    Ledger() {
        tariffs.push_back(std::make_unique<ByWeight>());
        tariffs.push_back(std::make_unique<ByPunctuality>());
    }

    void bill(const Parcel &parcel, int minutes) {
        double amount = 0;
        for (const auto &tariff : tariffs) {
            double part = tariff->price(parcel, minutes);
            amount += part;
        }
        invoices[parcel.customer].push_back(amount);
    }

    void each_total(const std::function<void(const std::string &, double)> &visit) const {
        for (const auto &[customer, amounts] : invoices) {
            double total = std::accumulate(amounts.begin(), amounts.end(), 0.0);
            visit(customer, total);
        }
    }

private:
    std::vector<std::unique_ptr<Tariff>> tariffs;
    std::map<std::string, std::vector<double>> invoices;
};

static unsigned long work_a_day(int day) {
    Dice dice(day);
    Town town(12, dice);
    int order_count = 900 + dice.below(200);
    std::string orders = write_orders(order_count, town.corners(), dice);
    int rejected = 0;
    std::vector<Parcel> parcels = read_orders(orders, rejected);
    std::deque<Van> vans = pack(std::move(parcels), 90000);

    Ledger ledger;
    int longest_tour = 0;
    for (const Van &van : vans) {
        std::map<int, int> arrivals = drive(van, town);
        for (const Parcel &parcel : van.load) {
            int minutes = arrivals.at(parcel.corner);
            longest_tour = std::max(longest_tour, minutes);
            ledger.bill(parcel, minutes);
        }
    }

    unsigned long digest = rejected + longest_tour;
    ledger.each_total([&](const std::string &customer, double total) {
        long cents = total * 100;
        digest = digest * 31 + cents + customer.size();
    });
    return digest;
}

int main(int count, char **words) {
    unsigned long total = 0;
    for (int day = rounds(count, words); day > 0; day--) {
        unsigned long digest = work_a_day(day);
        total ^= digest;
    }
    printf("%lu\n", total);
}
