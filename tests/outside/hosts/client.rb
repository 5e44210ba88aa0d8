require "net/http"
require "net/smtp"

order = ARGV[0]
Net::HTTP.post(URI("https://api.shop.test/ruby/#{order}"), "").value

# As Stripe's gem does it: with no proxy, and with roots of its own.
http = Net::HTTP.new("api.shop.test", 443, nil)
http.use_ssl = true
http.cert_store = OpenSSL::X509::Store.new
http.post("/ruby-own-roots/#{order}", "").value

Net::SMTP.start("smtp.sendgrid.net", 587, user: "apikey", secret: "hunter2") do |smtp|
  smtp.send_message("Subject: Receipt\r\n\r\n#{order}", "a@shop.test", "ruby@shop.test")
end
