// Checks of indusagi_mcp.hpp, by name. test_wrapper.py runs each, and passes the options of a real server.

#undef NDEBUG
#include <poll.h>

#include <cassert>
#include <indusagi_mcp.hpp>
#include <iostream>
#include <thread>
#include <type_traits>

using imcp::Json;
using imcp::Request;
using namespace std::chrono_literals;

template <class T>
constexpr bool move_only = !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T> &&
                           std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T>;
static_assert(move_only<imcp::Queue> && move_only<imcp::Client> && move_only<imcp::Pool> && move_only<imcp::Server> &&
              move_only<Request>);

static Json peer;

static std::string text(const Json &result) { return result["content"][0]["text"].as_string().value(); }

static bool has(const std::string &whole, const char *part) { return whole.find(part) != whole.npos; }

template <class Work> static imcp::Error failure(Work work) {
    try {
        work();
    } catch (const imcp::Error &error) {
        return error;
    }
    std::abort();
}

// A server and its client on one queue.
struct Hosted {
    imcp::Queue queue;
    imcp::Server server{queue, R"({"name":"hosted"})"};
    imcp::Client client;

    explicit Hosted(const imcp::Handlers &handlers = {})
        : client(
              queue,
              Json(R"({"name":"hosted"})").with("config", Json::object({{"url", Json::string(server.start_http())}})),
              handlers) {}
    ~Hosted() {
        client.disconnect();
        server.stop();
    }
    void serve(imcp::Handler tool) {
        server.add_tool(R"({"name":"tool"})", std::move(tool));
        client.connect();
    }
};

static Json rebuilt(const Json &json) {
    if (const auto string = json.as_string()) return Json::string(*string);
    if (const auto number = json.as_number()) return Json::number(*number);
    std::vector<Json> elements;
    for (const Json &element : json.elements())
        elements.push_back(rebuilt(json[elements.size()].text() == element.text() ? element : Json()));
    if (!elements.empty()) return Json::array(elements);
    Json object = "{}";
    for (const auto &member : json.members()) object = object.with(member.first, rebuilt(json[member.first]));
    return json.members().empty() ? json : object;
}

static void errors_carry_their_code() {
    imcp::Queue queue;
    imcp::Client client(queue, R"({"name":"absent","config":{"command":"/no/such/command"}})");
    const auto error = failure([&] { client.connect(); });
    assert(error.code() == IMCP_CONNECTION_FAILED && has(error.what(), "/no/such/command"));
    assert(error.json()["serverName"].as_string() == "absent");
    assert(failure([&] { client.call("nonsense"); }).code() == IMCP_MISUSE);
    assert(failure([&] { client.call_tool("echo", "{oops"); }).code() == IMCP_INVALID_PARAMETERS);
    for (const char *options : {"", "{", R"({"name" "x"})", R"({"name":"x",})"}) {
        assert(failure([&] { imcp::Server(queue, options); }).code() == IMCP_CONFIG_ERROR);
    }
    assert(failure([] { imcp::call("nonsense"); }).code() == IMCP_MISUSE);
}

static void a_string_is_text_in_a_dict_and_never_adds_a_member() {
    const std::string spliced = R"("hi","path":"b")";
    const auto error = failure([&] { Json::object({{"message", spliced}}); });
    assert(error.code() == IMCP_INVALID_PARAMETERS && has(error.what(), "\"message\" is not one JSON value"));
    failure([&] { Json::array({Json("1,2")}); });
    failure([&] { Json("{}").with("message", spliced); });
    failure([&] { Json::dict({{"message", Json(spliced)}}); });

    const Json list = Json::list({"1", std::string_view("a"), 2.5, UINT64_MAX, -1, true, nullptr, Json::dict({})});
    assert(list.text() == R"(["1","a",2.5,18446744073709551615,-1,true,null,{}])");
    assert(Json::list({"a", "b"}).text() == R"(["a","b"])" && Json::list({}).text() == "[]");
    imcp::Queue queue;
    imcp::Client client(queue, peer);
    client.connect();
    assert(failure([&] { client.call_tool("echo", R"({},"name":"add")"); }).code() == IMCP_INVALID_PARAMETERS);
    assert(text(client.call_tool("echo", Json::dict({{"message", spliced}}))) == spliced);
    client.disconnect();
}

static void a_handle_has_one_owner() {
    std::optional<imcp::Queue> queue(std::in_place);
    imcp::Client first(*queue, peer), second(*queue, peer);
    const imcp_handle kept = first.get(), replaced = second.get();
    second = std::move(first);
    assert(second.get() == kept && second.call("isConnected").text() == "false");
    assert(imcp_call(replaced, "isConnected", nullptr, nullptr) == IMCP_MISUSE);
    assert(failure([&] { first.connect(); }).code() == IMCP_MISUSE);
    queue.reset();
    assert(failure([&] { second.connect(); }).code() == IMCP_MISUSE);
    {
        const imcp::Client last = std::move(second);
    }
    assert(imcp_call(kept, "isConnected", nullptr, nullptr) == IMCP_MISUSE);
}

static void submitted_calls_complete_or_cancel() {
    imcp::Queue queue;
    imcp::Client client(queue, peer);
    client.connect();
    int ended = 0;
    const auto slow = client.submit("callTool", R"({"name":"sleep","arguments":{"seconds":600}})", [&](auto outcome) {
        assert(failure([&] { outcome.value(); }).code() == IMCP_CANCELLED);
        ended++;
    });
    for (int i = 0; i < 20; i++) {
        const Json params =
            Json(R"({"name":"echo"})").with("arguments", Json::object({{"message", Json::string(std::to_string(i))}}));
        client.submit("callTool", params, [&, i](imcp::Outcome outcome) {
            assert(text(outcome.value()) == std::to_string(i));
            ended++;
        });
    }
    for (pollfd watched{queue.fd(), POLLIN, 0}; ended < 20;) {
        assert(poll(&watched, 1, -1) == 1 && queue.pump(0ms));
    }
    queue.cancel(slow);
    queue.run();
    assert(ended == 21);
    client.disconnect();
    while (queue.pump(10ms)) {
    }
}

static void a_pools_clients_share_its_lambdas() {
    imcp::Queue queue;
    int asked = 0, steps = 0;
    const auto approve = [&, pumping = std::this_thread::get_id()](Request &request) -> Json {
        assert(std::this_thread::get_id() == pumping);
        asked++;
        return request.params()["toolName"].as_string() == "add" ? "false" : "true";
    };
    imcp::Pool pool(queue, Json(R"({"handles":["progress"]})").with("servers", Json::array({peer})),
                    {{"approval", approve}});
    pool.on_event([&](const Json &event) { steps += event["type"].as_string() == "progress"; });
    pool.connect_all();
    assert(has(pool.get_tools().text(), "peer_echo") && !pool.get_client("other"));
    assert(has(pool.get_tools("anthropic").text(), "input_schema"));
    assert(text(pool.call_tool("peer_echo", R"({"message":"hi"})")) == "hi");
    auto client = pool.get_client("peer").value();
    client.call_tool("count", R"({"steps":3})");
    assert(client.call_tool("add", R"({"a":1,"b":2})")["isError"].is_true());
    assert(asked == 3 && steps == 3);
    pool.disconnect_all();
}

static void a_throwing_completion_leaves_the_queue_usable() {
    imcp::Queue queue;
    imcp::Client client(queue, peer);
    client.connect();
    client.submit("isConnected", {}, [](auto) { throw imcp::Error(IMCP_INTERNAL, "{}"); });
    assert(failure([&] { client.call_tool("sleep", R"({"seconds":600})"); }).code() == IMCP_INTERNAL);
    queue.run();
    assert(text(client.call_tool("echo", R"({"message":"still here"})")) == "still here");
    client.disconnect();
}

static void lambdas_serve_tools_resources_and_prompts() {
    Hosted hosted;
    auto &[queue, server, client] = hosted;
    server.add_tool(R"({"name":"throws"})", [](Request &) -> Json { throw std::runtime_error("out of \"ink\""); });
    server.add_tool(R"({"name":"malformed"})", [](Request &) { return "not JSON"; });
    server.add_prompt(R"({"name":"tool"})", [](Request &) { return Json::string("a prompt"); });
    server.add_resource(R"({"uri":"note://fixed","name":"same"})", [](Request &) { return Json::string("fixed"); });
    server.add_resource(R"({"uriTemplate":"page://{id}","name":"same"})",
                        [](Request &request) { return request.params()["variables"]["id"]; });
    hosted.serve([](Request &request) { return request.arguments()["say"]; });

    assert(text(client.call_tool("tool", R"({"say":"a tool"})")) == "a tool");
    const Json thrown = client.call_tool("throws");
    assert(thrown["isError"].is_true() && has(text(thrown), "out of \"ink\""));
    const Json malformed = client.call_tool("malformed");
    assert(malformed["isError"].is_true() && has(text(malformed), "Json::string"));
    assert(has(client.call("getPrompt", R"({"name":"tool"})").text(), "a prompt"));
    assert(client.call("readResource", R"({"uri":"note://fixed"})")["contents"][0]["text"].as_string() == "fixed");
    assert(client.call("readResource", R"({"uri":"page://7"})")["contents"][0]["text"].as_string() == "7");
}

static void a_tool_can_ask_its_caller() {
    Hosted hosted({{"elicitation", [](Request &) { return R"({"action":"accept","content":{"name":"it"}})"; }}});
    hosted.serve([](Request &request) {
        return request.call(
            "elicit", R"({"message":"who?","requestedSchema":{"type":"object","properties":{}}})")["content"]["name"];
    });
    assert(text(hosted.client.call_tool("tool")) == "it");
}

static void a_moved_request_is_answered_later_or_withdrawn() {
    Hosted hosted;
    std::optional<Request> held;
    std::optional<imcp::Outcome> outcome;
    hosted.serve([&](Request &request) {
        held = std::move(request);
        return Json::string("ignored");
    });
    const auto start = [&] {
        held.reset(), outcome.reset();
        const auto call = hosted.client.submit("callTool", R"({"name":"tool"})", [&](auto ended) { outcome = ended; });
        while (!held) hosted.queue.pump();
        assert(!held->withdrawn());
        return call;
    };
    start();
    held->respond(Json::string("later"));
    hosted.queue.run();
    assert(text(outcome->value()) == "later");

    start();
    held.reset();
    hosted.queue.run();
    assert(outcome->value()["isError"].is_true());

    hosted.queue.cancel(start());
    while (!held->withdrawn()) hosted.queue.pump();
    hosted.queue.run(); // The completion writes to `outcome`, which goes before `hosted`.
}

int main(int, char **argv) {
    if (const bool wraps = argv[1] == std::string("wrap"); wraps || argv[1] == std::string("rebuild")) {
        for (std::string line; std::getline(std::cin, line, '\0');) {
            try {
                std::cout << (wraps ? Json::array({Json(line)}) : rebuilt(line)).text() << '\0';
            } catch (const imcp::Error &) {
                std::cout << "refused" << '\0';
            }
        }
        return 0;
    }
#define CHECK(name)                                                                                                    \
    {                                                                                                                  \
        #name, name                                                                                                    \
    }
    const std::map<std::string, void (*)()> checks = {
        CHECK(errors_carry_their_code),
        CHECK(a_string_is_text_in_a_dict_and_never_adds_a_member),
        CHECK(a_handle_has_one_owner),
        CHECK(submitted_calls_complete_or_cancel),
        CHECK(a_pools_clients_share_its_lambdas),
        CHECK(a_throwing_completion_leaves_the_queue_usable),
        CHECK(lambdas_serve_tools_resources_and_prompts),
        CHECK(a_tool_can_ask_its_caller),
        CHECK(a_moved_request_is_answered_later_or_withdrawn),
    };
    peer = argv[2];
    checks.at(argv[1])();
}
