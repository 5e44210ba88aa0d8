# Sidekiq. It pops a job from Redis and keeps no copy there, so a crash loses the job.
#
# Faulty: the job is the only record of the mail that is owed.
# Sound: a row records it too, and a sweep queues a job for each row unsent after five minutes.
require "net/http"
require "pg"
require "sidekiq"

SOUND = { "faulty" => false, "sound" => true }.fetch(ENV.fetch("VARIANT"))

def sql(statement, *values)
  db = PG.connect(ENV.fetch("DATABASE_URL"))
  db.exec_params(statement, values).values.flatten
ensure
  db&.close
end

class Receipt
  include Sidekiq::Job
  # In the sound design the sweep also does the retrying.
  sidekiq_options retry: !SOUND

  def perform(order)
    headers = { "Content-Type" => "text/plain", "Idempotency-Key" => order }
    Net::HTTP.post(URI("#{ENV.fetch('MAIL_URL')}/send"), order, headers).value
    sql("UPDATE receipts SET sent = true WHERE id = $1", order) if SOUND
  end
end

def sweep
  sql("SELECT id FROM receipts WHERE NOT sent AND added < now() - interval '5 minutes'")
    .each { |order| Receipt.perform_async(order) }
rescue StandardError => e
  warn e.message
end

Sidekiq.configure_server do |config|
  if SOUND
    config.on(:startup) { Thread.new { loop { sweep; sleep 60 } } }
  else
    # A shortened sweep: by default the first look for due retries comes after 10 to 15 seconds.
    # With this setting it comes within 5.
    config.options[:poll_interval_average] = 1
  end
end

if $PROGRAM_NAME == __FILE__
  require "webrick"
  front = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: Integer(ARGV[0]), AccessLog: [])
  front.mount_proc("/") do |request, response|
    order = request.body.force_encoding("UTF-8")
    sql("INSERT INTO receipts (id) VALUES ($1) ON CONFLICT DO NOTHING", order) if SOUND
    Receipt.perform_async(order)
    response.status = 202
  end
  front.start
end
