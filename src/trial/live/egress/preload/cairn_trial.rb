# Loaded into each Ruby process of a live trial. It leads connections to other machines to the
# trial's gateway, and trusts the trial's authority.

require "socket"

module CairnTrial
  GATEWAY = ENV["CAIRN_TRIAL_GATEWAY"].to_i
  LOCAL = ["", "0.0.0.0", "::", *ENV["CAIRN_TRIAL_LOCAL"].to_s.split(",")].freeze

  def self.local?(host)
    name = host.to_s.downcase
    GATEWAY.zero? || LOCAL.include?(name) || name.match?(/\A127(\.\d+){3}\z|\.localhost\z/)
  end

  def self.opening(host, port)
    "\0#{host} #{port}\n"
  end

  module RedirectTCPSocket
    def initialize(host, port, *rest, **options)
      return super if CairnTrial.local?(host)

      super("127.0.0.1", GATEWAY)
      write(CairnTrial.opening(host, port))
    end
  end

  module RedirectSocket
    def tcp(host, port, *rest, **options)
      return super if CairnTrial.local?(host)

      socket = super("127.0.0.1", GATEWAY, &nil)
      socket.write(CairnTrial.opening(host, port))
      return socket unless block_given?

      begin
        yield socket
      ensure
        socket.close
      end
    end
  end

  # SSL_CERT_FILE does not reach a client that brings its own roots.
  module TrustAuthority
    def initialize(io, context = OpenSSL::SSL::SSLContext.new)
      unless context.frozen? || context.cert_store&.frozen?
        context.cert_store ||= OpenSSL::X509::Store.new
        context.cert_store.add_file(File.join(__dir__, "authority.pem"))
      end
      super
    end
  end

  TCPSocket.prepend(RedirectTCPSocket)
  Socket.singleton_class.prepend(RedirectSocket)

  # To require openssl here would choose its version before Bundler can.
  name_of = Module.instance_method(:name)
  TracePoint.new(:end) do |trace|
    if name_of.bind(trace.self).call == "OpenSSL::SSL::SSLSocket"
      trace.self.prepend(TrustAuthority)
      trace.disable
    end
  end.enable
end
