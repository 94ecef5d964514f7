// Both ends in one program. `greeter serve` is a server whose tool asks its caller a question;
// `greeter` starts that server, calls the tool, and answers.

#include <indusagi_mcp.hpp>
#include <iostream>

using imcp::Json;

static void serve(imcp::Queue &queue) {
    imcp::Server server(queue, R"({"name":"greeter"})");
    server.add_tool(R"({
        "name": "greet",
        "description": "Greets the user by name",
        "inputSchema": {"type": "object", "properties": {"greeting": {"type": "string"}}}
    })", [](imcp::Request &request) {
        const Json answer = request.call("elicit", R"({
            "message": "What is your name?",
            "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}
        })");
        const auto greeting = request.arguments()["greeting"].as_string().value_or("Hello");
        return Json::string(greeting + ", " + answer["content"]["name"].as_string().value_or("stranger") + "!");
    });
    server.start_stdio();
}

static void greet(imcp::Queue &queue, const char *program) {
    const auto answer = [](imcp::Request &request) -> Json {
        std::cout << "asked: " << request.params()["message"].as_string().value_or("") << '\n';
        return R"({"action":"accept","content":{"name":"world"}})";
    };
    const Json config = Json::dict({{"command", program}, {"args", Json::list({"serve"})}});
    imcp::Client client(queue, Json::dict({{"name", "greeter"}, {"config", config}}), {{"elicitation", answer}});

    client.connect();
    for (const Json &tool : client.list_tools().elements()) {
        std::cout << "tool: " << tool["name"].as_string().value_or("") << '\n';
    }
    const Json result = client.call_tool("greet", Json::dict({{"greeting", "Good day"}}));
    std::cout << "result: " << result["content"][0]["text"].as_string().value_or("") << '\n';
    client.disconnect();
}

int main(int argc, char **argv) try {
    imcp::Queue queue;
    argc > 1 ? serve(queue) : greet(queue, argv[0]);
} catch (const imcp::Error &error) {
    std::cerr << "error " << error.code() << ": " << error.what() << '\n';
    return 1;
}
