// grpc.reflection.v1.ServerReflection, and its v1alpha. It shows only the files that the services need.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/text_format.h>

#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "server/grpc/method.h"

namespace weft::detail {
namespace {

namespace pb = google::protobuf;

// The numbers of the fields of ServerReflectionRequest and ServerReflectionResponse.
enum ReflectionField : protozero::pbf_tag_type {
  kOriginalRequest = 2,
  kFileByName = 3,
  kFileOfSymbol = 4,
  kListServices = 7,
  kFilesResponse = 4,
  kServicesResponse = 6,
  kErrorResponse = 7,
};

// What health.cc serves, as a FileDescriptorProto.
constexpr const char* kHealthFile = R"(
  name: "grpc/health/v1/health.proto" package: "grpc.health.v1" syntax: "proto3"
  message_type { name: "HealthCheckRequest" field { name: "service" number: 1 type: TYPE_STRING } }
  message_type {
    name: "HealthCheckResponse"
    field { name: "status" number: 1 type: TYPE_ENUM type_name: "ServingStatus" }
    enum_type {
      name: "ServingStatus"
      value { name: "UNKNOWN" number: 0 } value { name: "SERVING" number: 1 }
      value { name: "NOT_SERVING" number: 2 } value { name: "SERVICE_UNKNOWN" number: 3 }
    }
  }
  service {
    name: "Health"
    method { name: "Check" input_type: "HealthCheckRequest" output_type: "HealthCheckResponse" }
    method { name: "Watch" input_type: "HealthCheckRequest" output_type: "HealthCheckResponse" server_streaming: true }
  })";

class Catalogue {
 public:
  explicit Catalogue(const RouteTable& table) {
    pb::FileDescriptorProto health;
    pb::TextFormat::ParseFromString(kHealthFile, &health);
    services_.push_back(pool_.BuildFile(health)->service(0)->full_name());
    std::map<std::string, std::vector<const GrpcMethod*>> services;
    for (const GrpcMethod* method : GrpcMethod::all_in(table)) {
      if (!method->options.reflection) hidden_.insert(method->service);
      if (method->signature.in && method->options.reflection) services[method->service].push_back(method);
    }
    for (const auto& [name, methods] : services) {
      services_.push_back(name);
      const pb::ServiceDescriptor* compiled = pb::DescriptorPool::generated_pool()->FindServiceByName(name);
      compiled ? copy(*compiled->file()) : invent_file(name, methods);
    }
  }

  std::string answer(const std::string& request) const {
    std::string response;
    protozero::pbf_writer out{response};
    out.add_message(kOriginalRequest, request);
    const pb::FileDescriptor* file = nullptr;
    for (protozero::pbf_reader in{request}; in.next();) {
      if (in.wire_type() != protozero::pbf_wire_type::length_delimited) {
        in.skip();
        continue;
      }
      const protozero::pbf_tag_type tag = in.tag();
      const std::string text = in.get_string();
      if (tag == kFileByName) file = pool_.FindFileByName(text);
      if (tag == kFileOfSymbol) file = pool_.FindFileContainingSymbol(text);
      if (tag == kListServices) {
        out.add_message(kServicesResponse, list_services());
        return response;
      }
    }
    std::string part;
    protozero::pbf_writer fields{part};
    if (std::set<const pb::FileDescriptor*> sent; file) {
      write_with_imports(*file, sent, fields);
    } else {
      fields.add_int32(1, static_cast<int>(grpc::Code::kNotFound));
      fields.add_string(2, "There is no such file or symbol.");
    }
    out.add_message(file ? kFilesResponse : kErrorResponse, part);
    return response;
  }

 private:
  std::string list_services() const {
    std::string list;
    protozero::pbf_writer out{list};
    for (const std::string& name : services_) protozero::pbf_writer{out, 1}.add_string(1, name);
    return list;
  }

  static void write_with_imports(const pb::FileDescriptor& file, std::set<const pb::FileDescriptor*>& sent,
                                 protozero::pbf_writer& out) {
    if (!sent.insert(&file).second) return;
    pb::FileDescriptorProto proto;
    file.CopyTo(&proto);
    file.CopyJsonNameTo(&proto);
    out.add_bytes(1, proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) write_with_imports(*file.dependency(i), sent, out);
  }

  void copy(const pb::FileDescriptor& file) {
    if (pool_.FindFileByName(file.name())) return;
    for (int i = 0; i < file.dependency_count(); ++i) copy(*file.dependency(i));
    pb::FileDescriptorProto proto;
    file.CopyTo(&proto);
    for (int i = file.service_count(); i-- > 0;) {
      if (hidden_.contains(file.service(i)->full_name())) proto.mutable_service()->DeleteSubrange(i, 1);
    }
    pool_.BuildFile(proto);
  }

  // For a service that no .proto declares. Its streams are described as going both ways.
  void invent_file(const std::string& name, const std::vector<const GrpcMethod*>& methods) {
    const std::size_t dot = name.rfind('.');
    pb::FileDescriptorProto file;
    file.set_name(name + ".proto");
    file.set_syntax("proto3");
    if (dot != name.npos) file.set_package(name.substr(0, dot));
    pb::ServiceDescriptorProto& service = *file.add_service();
    service.set_name(name.substr(dot + 1));
    std::set<const pb::FileDescriptor*> imports;
    for (const GrpcMethod* each : methods) {
      const auto& [in, out, is_stream] = each->signature;
      pb::MethodDescriptorProto& method = *service.add_method();
      method.set_name(each->name);
      method.set_input_type("." + in->full_name());
      method.set_output_type("." + out->full_name());
      method.set_client_streaming(is_stream);
      method.set_server_streaming(is_stream);
      imports.insert({in->file(), out->file()});
    }
    for (const pb::FileDescriptor* each : imports) {
      copy(*each);
      file.add_dependency(each->name());
    }
    pool_.BuildFile(file);
  }

  pb::DescriptorPool pool_;
  std::vector<std::string> services_;
  std::set<std::string> hidden_;
};

void reflect(MessageStream& messages, const RouteTable& table) try {
  const Catalogue catalogue{table};
  while (const std::optional<std::string> request = messages.receive())
    messages.send(catalogue.answer(*request));
} catch (const protozero::exception&) {
  throw grpc::Error{grpc::Code::kInternal, "The message is not a ServerReflectionRequest."};
}

}  // namespace

void add_grpc_reflection(http::Router& routes) {
  for (const char* service :
       {"grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection"}) {
    if (!GrpcMethod::has_service(RouteTable::of(routes), service))
      GrpcMethod{service, "ServerReflectionInfo", {.is_stream = true}, kStandardServiceOptions}.add_to(
          routes, {}, reflect);
  }
}

}  // namespace weft::detail
